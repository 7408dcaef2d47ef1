//! Errors, warnings and limits, and the checks of a debug build.

mod blame;
mod coverage;
mod debug;
mod findings;
mod limits;
pub mod report;
