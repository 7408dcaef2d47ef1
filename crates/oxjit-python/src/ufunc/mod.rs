//! Real NumPy ufuncs whose inner loops run compiled kernels.

mod copies;
mod elementwise;
mod flags;
mod generalised;
pub mod kernel;
pub mod object;
mod operand;
pub mod typing;
