//! The NVIDIA driver: devices, memory, streams and launches.
//!
//! The driver is loaded on first use, and no toolkit is needed. A [`Device`] is a GPU, or the CPU in the place of
//! one: its memory is then host memory, and its streams run their work at once. Only [`Module`] needs a GPU.
//!
//! ```
//! use oxjit_cuda::{Device, Memory};
//!
//! let stream = Device::current()?.default_stream();
//! let memory = Memory::new(4, &stream)?;
//! memory.write(0, &[1, 2, 3, 4], &stream)?;
//! let mut end = [0; 2];
//! memory.read(2, &mut end, &stream)?;
//! assert_eq!(end, [3, 4]);
//! # Ok::<(), oxjit_cuda::Error>(())
//! ```

#[macro_use]
mod driver;

mod copy;
mod device;
mod error;
mod fault;
mod graph;
mod host_memory;
mod limits;
mod memory;
mod module;
mod selection;
mod staging;
mod stream;
mod strided;
mod waiting;

pub use copy::Traffic;
pub use device::Device;
pub use driver::driver_version;
pub use error::{Error, Result, Version};
pub use fault::FAULT_WORDS;
pub use graph::{Graph, KernelCall};
pub use host_memory::{HostKind, HostMemory};
pub use limits::{Dim3, Limits};
pub use memory::Memory;
pub use module::{Function, Module, Resources};
pub use stream::{Event, Stream};
pub use strided::Strided;
pub use waiting::set_around_waits;
