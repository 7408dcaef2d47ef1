//! Passes that put loops on threads.

pub mod outline;
pub mod partials;
pub mod place;
pub mod privatise;
