//! Counts the 32-byte sectors of global memory that a launch asks for.
//!
//! The lanes of a warp are taken to go round a loop together. A sector counts once for each iteration in which a warp
//! reads it, however many lanes and instructions do, and once more if it is written.

use std::collections::{HashMap, HashSet};

use crate::order::Use;
use crate::ptx::{Address, SHARED_WINDOW, Space};

#[derive(Default)]
pub struct Sectors {
    /// How often each block's thread has run each operation.
    visits: HashMap<([u64; 2], usize), u32>,
    /// By the block, the warp, the visit, whether it is read, and the sector.
    touched: HashSet<([u64; 2], u32, bool, u64)>,
}

impl Sectors {
    pub fn note(&mut self, [block, thread]: [u64; 2], operation: usize, at: &Address, base: u64) {
        let address = base.wrapping_add_signed(at.offset.into());
        if at.space == Space::Global || (at.space == Space::Generic && address < SHARED_WINDOW) {
            let visit = self.visits.entry(([block, thread], operation)).or_default();
            *visit += 1;
            let is_read = matches!(at.usage, Use::Read | Use::ReadOnly);
            self.touched.insert(([block, thread / 32], *visit, is_read, address / 32));
        }
    }

    pub fn count(&self) -> u64 {
        self.touched.len() as u64
    }
}
