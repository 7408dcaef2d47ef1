//! Sets LLVM and the linker up on another thread, while the process's first function is being traced.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

/// Dropping this waits for the thread, which must not be inside LLVM when the process exits.
pub struct StartUp {
    thread: Option<JoinHandle<()>>,
    process: u32,
}

impl StartUp {
    /// `None` but for the first time, or if there is no thread to be had. Whatever needs LLVM then sets it up itself.
    pub fn begin() -> Option<StartUp> {
        static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
        if HAS_BEGUN.swap(true, Ordering::Relaxed) {
            return None;
        }
        let thread = thread::Builder::new().name("oxjit-compile".to_owned()).spawn(crate::link::prepare).ok()?;
        Some(StartUp { thread: Some(thread), process: std::process::id() })
    }
}

impl Drop for StartUp {
    fn drop(&mut self) {
        match self.thread.take() {
            Some(thread) if self.process == std::process::id() => drop(thread.join()),
            // A forked child has no such thread to wait for.
            thread => std::mem::forget(thread),
        }
    }
}
