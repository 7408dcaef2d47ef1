//! Passes that reshape loops for one core.

pub mod bounds;
pub mod interchange;
pub mod jump_ahead;
pub mod nest;
pub mod partition;
pub mod predictive_commoning;
pub mod ranges;
pub mod register_tiling;
pub mod scalar_promotion;
pub mod specialise;
pub mod tile;
pub mod unroll;
pub mod unroll_and_jam;
pub mod vectorise;
pub mod zero_trip;
