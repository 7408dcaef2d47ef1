//! Compiles array expressions to native code, for the CPU and for NVIDIA GPUs.
//!
//! Record what to compute in a [`Graph`], compile it to a [`Function`] for a [`Device`], and call that on [`Array`]s.
//! Operations are fused into as few passes over memory as they allow, and run on SIMD lanes and threads, or as kernels.
//!
//! ```
//! use oxjit::{Array, Device, Graph};
//!
//! let device = Device::current()?; // a GPU if there is one, else the CPU
//! let graph = Graph::new();
//! let d = graph.input::<f32>(&[2, 2]);
//! let normalise = graph.compile(device, (d - d.min()) / (d.max() - d.min()))?;
//!
//! let depths = Array::from_slice(device, &[2, 2], &[2f32, 4., 6., 10.])?;
//! assert_eq!(normalise.call(&[&depths])?.to_vec()?, [0., 0.25, 0.5, 1.]);
//! # Ok::<(), oxjit::Error>(())
//! ```
//!
//! [`nn`] has batch normalisation, written in the same way.

mod array;
mod element;
mod error;
mod function;
mod graph;
pub mod nn;
mod shape;

pub use array::{Array, ArrayView};
pub use element::{Bits, Element, Float, Number};
pub use error::{Error, Result};
pub use function::{Argument, Function, Results};
pub use graph::{Expr, Graph, IntoExpr};
pub use oxjit_compile::{HostBuffer, Plan, Storage};
pub use oxjit_cuda::{Device, Error as DeviceError};
pub use oxjit_runtime::{ThreadCountError, max_threads, set_max_threads};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/reference/rust.md")]
struct Manual;
