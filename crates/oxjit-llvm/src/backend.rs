//! LLVM's code generator for this architecture. The assembler and the disassembler are left out, and so not linked.

use llvm_sys::target;

/// Nothing may use LLVM until this has returned.
pub(crate) fn register_host() {
    cfg_select! {
        target_arch = "x86_64" => register_x86(),
        target_arch = "aarch64" => register_aarch64(),
        _ => compile_error!("oxjit runs on x86-64 and AArch64 only"),
    }
}

#[cfg(target_arch = "x86_64")]
fn register_x86() {
    /// These decode a loop anew on each iteration if one of its jumps touches a 32-byte boundary.
    const WITH_JUMP_ERRATUM: &[&str] = &["skylake", "skylake-avx512", "cascadelake", "cooperlake"];
    // SAFETY: these only fill LLVM's registry, which nothing reads yet.
    unsafe {
        target::LLVMInitializeX86TargetInfo();
        target::LLVMInitializeX86Target();
        target::LLVMInitializeX86TargetMC();
        target::LLVMInitializeX86AsmPrinter();
    }
    if WITH_JUMP_ERRATUM.contains(&&*inkwell::targets::TargetMachine::get_host_cpu_name().to_string()) {
        let arguments = [c"oxjit".as_ptr(), c"-x86-branches-within-32B-boundaries".as_ptr()];
        // SAFETY: these are C strings, and the options are those of our own copy of LLVM.
        unsafe { llvm_sys::support::LLVMParseCommandLineOptions(2, arguments.as_ptr(), c"".as_ptr()) };
    }
}

#[cfg(target_arch = "aarch64")]
fn register_aarch64() {
    // SAFETY: these only fill LLVM's registry, which nothing reads yet.
    unsafe {
        target::LLVMInitializeAArch64TargetInfo();
        target::LLVMInitializeAArch64Target();
        target::LLVMInitializeAArch64TargetMC();
        target::LLVMInitializeAArch64AsmPrinter();
    }
}
