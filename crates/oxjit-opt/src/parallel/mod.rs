//! Passes that put loops on threads.

mod guard;
pub mod independence;
mod inspection;
pub mod outline;
pub mod partials;
pub mod place;
pub mod plain_loops;
pub mod privatise;
pub mod race;
mod verdict;
