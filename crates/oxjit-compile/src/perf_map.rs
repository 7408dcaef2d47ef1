//! Names compiled code for Linux's `perf`, which reads `/tmp/perf-PID.map`.

use crate::machine::SourceLines;
use oxjit_ir::Module;
use std::fs::OpenOptions;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

/// Adds the functions of an object whose entry has been loaded at `entry`.
pub(crate) fn record_functions(module: &Module, object: &[u8], entry: usize) {
    let functions = oxjit_llvm::loaded_functions(module, object, entry);
    record(functions.into_iter().map(|(id, addresses)| (addresses, module.funcs[id].name.clone())));
}

/// Adds each line as if it were a function.
pub(crate) fn record_lines(lines: &SourceLines) {
    record(lines.iter().map(|(addresses, trace)| {
        let places: Vec<_> = trace.iter().map(|at| format!("{} ({}:{})", at.function, at.file, at.line)).collect();
        (addresses.clone(), if places.is_empty() { "(no line)".to_owned() } else { places.join(" in ") })
    }));
}

fn record(entries: impl Iterator<Item = (Range<usize>, String)>) {
    let mut lines = String::new();
    for (addresses, name) in entries {
        // A line break in a name would start another entry.
        let name = name.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), "?");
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
