//! Everything that can go wrong on the way to a device.

use std::fmt;

use crate::FAULT_WORDS;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A CUDA version as the driver reports it: 12040 is 12.4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32);

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{}", self.0 / 1000, self.0 % 1000 / 10)
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no CUDA GPU is available: {0}")]
    NoGpu(String),
    #[error("OXJIT_DEVICE is {0:?}, but it must be \"cuda\" or \"cpu\"")]
    UnknownSetting(String),
    #[error("there is no device {ordinal}: the number of devices is {count}")]
    NoSuchDevice { ordinal: usize, count: usize },
    #[error(
        "the NVIDIA driver is too old: it supports CUDA {found}, and {needed} or newer is needed; \
         update it, or set OXJIT_DEVICE=cpu to run on the CPU"
    )]
    DriverTooOld { found: Version, needed: Version },
    #[error("the NVIDIA driver is too old for this kernel's PTX: it supports CUDA {found}; update it\n{log}")]
    PtxTooNew { found: Version, log: String },
    #[error("the NVIDIA driver has no function {0}; update it")]
    MissingFunction(&'static str),
    #[error(
        "CUDA was initialised before this process was forked, and does not survive a fork; \
         start processes with the \"spawn\" method, or first use the GPU after the fork"
    )]
    Forked,
    #[error("out of memory on {device}: {requested} bytes were requested, and {free} of {total} are free")]
    OutOfMemory { device: String, requested: usize, free: usize, total: usize },
    #[error("out of page-locked host memory: {0} bytes were requested")]
    OutOfHostMemory(usize),
    /// A launch shape, or an amount of shared memory, that the device cannot run.
    #[error("cannot launch the kernel: {0}")]
    Launch(String),
    #[error("{what} belongs to {owner}, and cannot be used on {user}")]
    WrongDevice { what: &'static str, owner: String, user: String },
    #[error("{length} bytes at offset {offset} do not fit in an allocation of {size} bytes")]
    OutOfRange { offset: usize, length: usize, size: usize },
    #[error("the driver rejected the PTX: {cause}\n{log}")]
    InvalidPtx { cause: String, log: String },
    #[error("the module has nothing named {0:?}")]
    NotFound(String),
    #[error("an elapsed time needs two events that were made with timing, and have been recorded")]
    NotTimed,
    /// The device's fault record, as a kernel whose check failed left it.
    #[error("a check failed in kernel {}", .0[0])]
    Fault(Box<[u64; FAULT_WORDS]>),
    #[error("{call} failed: {cause}")]
    Driver { call: &'static str, code: u32, cause: String },
}

impl Error {
    /// Whether this is the given result of a driver call.
    pub(crate) fn is(&self, result: cudarc::driver::sys::CUresult) -> bool {
        matches!(self, Error::Driver { code, .. } if *code == result as u32)
    }
}
