//! Names compiled code for Linux's `perf`, which reads `/tmp/perf-PID.map`.

use oxjit_ir::Module;
use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

pub(crate) fn is_wanted() -> bool {
    std::env::var("OXJIT_PERF_MAP").is_ok_and(|value| !matches!(value.trim(), "" | "0"))
}

/// Adds the functions of an object whose entry has been loaded at `entry`.
pub(crate) fn record(module: &Module, object: &[u8], entry: usize) {
    let mut lines = String::new();
    for (id, addresses) in oxjit_llvm::loaded_functions(module, object, entry) {
        // A line break in a name would start another entry.
        let name = module.funcs[id].name.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), "?");
        lines += &format!("{:x} {:x} oxjit::{name}\n", addresses.start, addresses.len());
    }
    let mut options = OpenOptions::new();
    options.append(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    // SAFETY: this call has no conditions.
    let user = unsafe { libc::geteuid() };
    // Anyone can put a file there. Without the map a profile only lacks names, so that is no error.
    if let Ok(mut file) = options.open(format!("/tmp/perf-{}.map", std::process::id()))
        && file.metadata().is_ok_and(|found| found.is_file() && found.uid() == user && found.nlink() == 1)
    {
        let _ = file.write_all(lines.as_bytes());
    }
}
