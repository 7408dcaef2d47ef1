//! Passes that reshape loops for one core.

pub mod bounds;
pub mod interchange;
pub mod nest;
pub mod partition;
pub mod predictive_commoning;
pub mod ranges;
pub mod scalar_promotion;
pub mod unroll;
pub mod unroll_and_jam;
pub mod vectorise;
