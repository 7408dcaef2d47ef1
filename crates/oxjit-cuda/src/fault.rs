//! The record through which a kernel reports a failed check.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Device, Error, HostKind, HostMemory, Result};

/// The length of a fault record, in 8-byte words.
pub const FAULT_WORDS: usize = 40;

impl Device {
    /// Where kernels find the device's fault record: [`FAULT_WORDS`] zeroed words of mapped host memory.
    ///
    /// A kernel whose check fails makes word 0 non-zero, and describes the failure in the others. The next call that
    /// synchronises with the device clears the record and returns it as [`Error::Fault`].
    #[inline]
    pub fn fault_address(self) -> Result<u64> {
        if let Some(record) = self.0.fault.get() {
            return Ok(record.address());
        }
        let record = HostMemory::new(self, FAULT_WORDS * 8, HostKind::Pinned)?;
        // SAFETY: the memory is ours alone, and of this size.
        unsafe { record.pointer().write_bytes(0, FAULT_WORDS * 8) };
        Ok(self.0.fault.get_or_init(|| record).address())
    }

    /// Clears the fault record, and returns what it held as an error.
    pub fn take_fault(self) -> Result<()> {
        let Some(record) = self.0.fault.get() else { return Ok(()) };
        // SAFETY: the record is aligned, of this size, and never freed.
        let words = unsafe { &*record.pointer().cast::<[AtomicU64; FAULT_WORDS]>() };
        if words[0].load(Ordering::Acquire) == 0 {
            return Ok(());
        }
        // A kernel on another stream may have claimed the record and still be filling it in.
        self.finish()?;
        let found: [u64; FAULT_WORDS] = std::array::from_fn(|at| words[at].load(Ordering::Acquire));
        // Word 0 goes last, since it frees the record. Only the thread that clears it reports the fault.
        words[1..].iter().for_each(|word| word.store(0, Ordering::Release));
        if found[0] == 0 || words[0].swap(0, Ordering::AcqRel) == 0 {
            return Ok(());
        }
        Err(Error::Fault(Box::new(found)))
    }
}
