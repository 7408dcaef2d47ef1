//! The machine that the stand-in pretends to be.

use std::path::PathBuf;

pub const MULTIPROCESSORS: u32 = 4;
pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const DEFAULT_SHARED: u32 = 48 << 10;
pub const MAX_CONSTANT: u32 = 64 << 10;
pub const MAX_PARAMETERS: u32 = 4096;
pub const DEFAULT_STACK: usize = 1024;
pub const MAX_LOCAL: u32 = 512 << 10;

pub struct Settings {
    pub devices: usize,
    /// Bytes on each device.
    pub memory: u64,
    /// 90 for compute capability 9.0.
    pub capability: u32,
    /// 13000 for CUDA 13.0.
    pub driver_version: u32,
    pub pools: bool,
    pub seed: u64,
    /// Instructions that one block may execute before the launch is taken to hang.
    pub step_limit: u64,
    pub save_modules: Option<PathBuf>,
    /// NVIDIA's `ptxas`, which says how many registers each kernel takes.
    pub assembler: Option<PathBuf>,
}

/// What one multiprocessor holds at once.
pub struct Residency {
    pub threads: u32,
    pub blocks: u32,
    pub shared: u32,
    /// Shared bytes that the system takes from each block.
    pub reserved: u32,
}

fn number(name: &str, default: u64) -> u64 {
    let Ok(text) = std::env::var(format!("CUDA_STANDIN_{name}")) else { return default };
    text.parse().unwrap_or_else(|_| panic!("CUDA_STANDIN_{name} must be a whole number, not {text:?}"))
}

impl Settings {
    pub fn from_environment() -> Self {
        Settings {
            devices: number("DEVICES", 1) as usize,
            memory: number("MEMORY", 1 << 30),
            capability: number("CAPABILITY", 90) as u32,
            driver_version: number("DRIVER_VERSION", 13000) as u32,
            pools: number("POOLS", 1) != 0,
            seed: number("SEED", 0),
            step_limit: number("STEP_LIMIT", 4_000_000_000),
            save_modules: std::env::var_os("CUDA_STANDIN_SAVE_MODULES").map(PathBuf::from),
            assembler: std::env::var_os("CUDA_STANDIN_ASSEMBLER").map(PathBuf::from),
        }
    }

    pub fn residency(&self) -> Residency {
        let (threads, blocks, shared_kib, reserved) = match self.capability {
            ..80 => (1024, 16, 64, 0),
            80 => (2048, 32, 164, 1024),
            90..120 => (2048, 32, 228, 1024),
            _ => (1536, 16, 100, 1024),
        };
        Residency { threads, blocks, shared: shared_kib << 10, reserved }
    }

    /// The shared memory that a kernel may opt in to.
    pub fn max_shared(&self) -> u32 {
        self.residency().shared - self.residency().reserved
    }

    /// The newest PTX that the driver compiles: 87 for ISA 8.7.
    pub fn newest_isa(&self) -> u32 {
        let (major, minor) = (self.driver_version / 1000, self.driver_version % 1000 / 10);
        match (major, minor) {
            (..10, _) => 60 + minor,
            (10, _) => 63 + minor,
            (12, 6..) => 79 + minor,
            _ => (major - 4) * 10 + minor,
        }
    }
}
