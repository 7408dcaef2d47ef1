//! Lets the host's language give up its lock while a thread waits for a device.
//!
//! A wait can begin wherever memory is dropped. The work that it waits for may be a callback that needs that lock.

use std::sync::OnceLock;

/// Calls its argument once.
pub type AroundWait = fn(&mut (dyn FnMut() + Send));

static AROUND: OnceLock<AroundWait> = OnceLock::new();

/// Only the first call counts.
pub fn set_around_waits(around: AroundWait) {
    AROUND.get_or_init(|| around);
}

/// The caller must hold no lock that a thread with the language's could want.
pub(crate) fn waiting<T: Send>(wait: impl Fn() -> T + Sync) -> T {
    let mut outcome = None;
    if let Some(around) = AROUND.get() {
        around(&mut || outcome = Some(wait()));
    }
    outcome.unwrap_or_else(wait)
}
