fn main() {
    pyo3_build_config::use_pyo3_cfgs();
    // `tools/debugger.rs` defines two of LLVM's symbols again, so that they are exported.
    println!("cargo::rustc-link-arg-cdylib=-Wl,--allow-multiple-definition");
}
