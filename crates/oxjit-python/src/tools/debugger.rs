//! The symbols by which a debugger finds compiled code. LLVM's own are not exported, so a stripped library loses them.

/// Its first field is the interface's version.
#[unsafe(no_mangle)]
static mut __jit_debug_descriptor: [u64; 3] = [1, 0, 0];

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn __jit_debug_register_code() {
    // Otherwise it could share its address with any other empty function.
    std::hint::black_box(&raw const __jit_debug_descriptor);
}
