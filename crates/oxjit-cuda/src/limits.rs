//! What a device can launch.

use crate::{Error, Result};

/// The extents of a grid or of a block: x, y and z.
pub type Dim3 = [u32; 3];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    pub threads_per_block: u32,
    pub block: Dim3,
    pub grid: Dim3,
    /// Bytes of shared memory that a kernel may declare.
    pub static_shared: usize,
    /// Bytes of shared memory in a block, static and dynamic together.
    pub shared: usize,
}

impl Limits {
    /// Those of compute capability 7.5, the oldest that we support. The CPU keeps to them, so that what runs on it
    /// fits every GPU.
    pub const PORTABLE: Limits = Limits {
        threads_per_block: 1024,
        block: [1024, 1024, 64],
        grid: [i32::MAX as u32, 65535, 65535],
        static_shared: 48 << 10,
        shared: 64 << 10,
    };

    /// Checks a launch of a kernel that declares `static_shared` bytes.
    pub fn check(&self, grid: Dim3, block: Dim3, static_shared: usize, dynamic_shared: usize) -> Result<()> {
        self.check_shape(grid.map(i64::from), block.map(i64::from))?;
        if static_shared > self.static_shared {
            return Err(Error::Launch(format!(
                "its shared arrays take {static_shared} bytes, and the limit for static shared memory is {}",
                self.static_shared
            )));
        }
        if static_shared.saturating_add(dynamic_shared) > self.shared {
            return Err(Error::Launch(format!(
                "it asks for {dynamic_shared} bytes of dynamic and {static_shared} of static shared memory, \
                 and the limit for a block is {}",
                self.shared
            )));
        }
        Ok(())
    }

    /// Checks a grid and a block as a user wrote them.
    pub fn check_shape(&self, grid: [i64; 3], block: [i64; 3]) -> Result<(Dim3, Dim3)> {
        let grid = within("grid", grid, self.grid)?;
        let block = within("block", block, self.block)?;
        let threads: u64 = block.into_iter().map(u64::from).product();
        if threads > self.threads_per_block.into() {
            let [x, y, z] = block;
            return Err(Error::Launch(format!(
                "a block of {x} x {y} x {z} has {threads} threads, and the limit is {} threads per block",
                self.threads_per_block
            )));
        }
        Ok((grid, block))
    }
}

fn within(what: &str, extents: [i64; 3], limits: Dim3) -> Result<Dim3> {
    for ((axis, extent), limit) in ["x", "y", "z"].into_iter().zip(extents).zip(limits) {
        if !(1..=limit.into()).contains(&extent) {
            let unit = if what == "grid" { "blocks" } else { "threads" };
            return Err(Error::Launch(format!(
                "the {what} has {extent} {unit} along {axis}, but it needs at least 1, and the limit is {limit}"
            )));
        }
    }
    Ok(extents.map(|extent| extent as u32))
}
