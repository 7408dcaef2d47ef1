//! Passes that reshape loops for one core.

pub mod bounds;
pub mod interchange;
pub mod interior;
pub mod jam;
pub mod nest;
pub mod promote;
pub mod ranges;
pub mod recurrence;
pub mod unroll;
pub mod vectorise;
