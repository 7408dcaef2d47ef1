//! Compiles the units of a module at the same time.

use std::{panic, thread};

use crate::{Error, HostTarget, compile_object};

/// LLVM recurses as deeply as the program nests. Only the pages that it touches take memory.
const STACK_BYTES: usize = 64 << 20;

/// An object for each unit. The caller's thread compiles the first, and any for which no thread can be started.
/// The others end before this returns, so a process that forks later has none to lose.
pub fn compile_objects(units: &[impl AsRef<str> + Sync], target: &HostTarget) -> Result<Vec<Vec<u8>>, Error> {
    thread::scope(|scope| {
        let start = |at: usize| {
            let builder = thread::Builder::new().name("oxjit-compile".to_owned()).stack_size(STACK_BYTES);
            builder.spawn_scoped(scope, move || compile_object(units[at].as_ref(), target)).ok()
        };
        let threads: Vec<_> = (0..units.len()).map(|at| if at == 0 { None } else { start(at) }).collect();
        let finish = |(unit, thread): (_, Option<thread::ScopedJoinHandle<_>>)| match thread {
            Some(thread) => thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
            None => compile_object(AsRef::as_ref(unit), target),
        };
        // Every thread is joined, even after an error.
        units.iter().zip(threads).map(finish).collect::<Vec<_>>().into_iter().collect()
    })
}
