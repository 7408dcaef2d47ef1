//! Sends pageable memory through page-locked chunks of our own.
//!
//! The driver may read the source of an asynchronous copy at any later time, by when its owner may have changed it.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::{CUmemorytype, CUpointer_attribute};

use crate::waiting::waiting;
use crate::{Device, Event, HostKind, HostMemory, Result, Stream};

/// The bus carries one chunk while the next is being filled.
const CHUNK_BYTES: usize = 1 << 20;
/// With this many on their way, the host waits for the oldest.
const MAX_CHUNKS: usize = 32;

struct Chunk {
    memory: HostMemory,
    sent: Event,
}

/// A device's chunks that no thread is filling, the longest idle first.
#[derive(Default)]
pub(crate) struct Staging(Mutex<VecDeque<Chunk>>);

impl Staging {
    fn take(&self, device: Device) -> Result<Chunk> {
        let mut chunks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_ready =
            chunks.len() >= MAX_CHUNKS || chunks.front().map_or(Ok(false), |chunk| chunk.sent.is_reached())?;
        let oldest = chunks.pop_front_if(|_| is_ready);
        drop(chunks);
        match oldest {
            Some(chunk) => waiting(|| chunk.sent.finish()).map(|()| chunk),
            None => Ok(Chunk {
                memory: HostMemory::new(device, CHUNK_BYTES, HostKind::Pinned)?,
                sent: Event::new(device, false)?,
            }),
        }
    }
}

fn is_pageable(pointer: *const u8) -> bool {
    let mut kind = CUmemorytype::CU_MEMORYTYPE_HOST as u32;
    let which = CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    // SAFETY: this attribute is an integer, and the driver only looks the address up.
    unsafe { call!(cuPointerGetAttribute((&raw mut kind).cast(), which, pointer as u64)) }.is_err()
}

impl Stream {
    /// # Safety
    /// As for [`Stream::upload`], with the context current.
    pub(crate) unsafe fn upload_to_gpu(&self, to: u64, from: *const u8, size: usize) -> Result<()> {
        // SAFETY: each range is within the caller's, or within a chunk that is not reused until it has been sent.
        let send =
            |to: u64, from: *const u8, size| unsafe { call!(cuMemcpyHtoDAsync_v2(to, from.cast(), size, self.raw())) };
        // A graph reads its sources each time that it is launched.
        if !is_pageable(from) || self.is_capturing()? {
            return send(to, from, size);
        }
        let staging = &self.device().0.staging;
        for start in (0..size).step_by(CHUNK_BYTES) {
            let (chunk, length) = (staging.take(self.device())?, CHUNK_BYTES.min(size - start));
            // SAFETY: as above.
            unsafe { chunk.memory.pointer().copy_from_nonoverlapping(from.add(start), length) };
            send(to + start as u64, chunk.memory.pointer(), length)?;
            chunk.sent.record(self)?;
            staging.0.lock().unwrap_or_else(PoisonError::into_inner).push_back(chunk);
        }
        Ok(())
    }
}
