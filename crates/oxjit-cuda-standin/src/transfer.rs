//! Copies and fills, with the synchronisation that the manual promises for each and no more.

use crate::driver::{Driver, Handle};
use crate::error::{Error, Outcome, Status, fault, require};
use crate::memory::{DEVICE_BASE, Kind};
use crate::order::{Footprint, Stamp, Use};

/// Where the caller says that memory is.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host,
    Device,
    Either,
}

/// Rows of bytes, `pitch` apart.
#[derive(Clone, Copy)]
pub struct Rows {
    pub side: Side,
    pub address: u64,
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}

impl Rows {
    pub fn flat(side: Side, address: u64, len: usize) -> Self {
        Rows { side, address, pitch: len, width: len, height: 1 }
    }

    /// Checks the range, and returns the kind of its memory: none for pageable host memory.
    fn classify(&self, driver: &mut Driver) -> Status<Option<Kind>> {
        require(self.address != 0 && (self.height == 1 || self.width <= self.pitch), Error::InvalidValue)?;
        let Ok(allocation) = driver.memory.live(self.address) else {
            return require(self.side != Side::Device && self.address < DEVICE_BASE, Error::InvalidValue)
                .map(|()| None);
        };
        let extent = self.pitch.saturating_mul(self.height - 1).saturating_add(self.width);
        require(extent as u64 <= allocation.base + allocation.len - self.address, Error::InvalidValue)?;
        require(self.side != Side::Host || !allocation.kind.is_device(), Error::InvalidValue)?;
        Ok(Some(allocation.kind))
    }

    /// Records the access, and returns where the first row really is.
    fn touch(&self, driver: &mut Driver, stamp: &Stamp, kind: Use) -> Outcome<*mut u8> {
        let Some(allocation) = driver.memory.find(self.address) else {
            return fault(Error::IllegalAddress, format!("{} uses freed memory at {:#x}", stamp.what, self.address));
        };
        let start = (self.address - allocation.base) as usize;
        let mut bytes = Footprint::span(start..start + self.width);
        (1..self.height).for_each(|row| bytes.add(start + row * self.pitch, self.width));
        allocation.record(stamp, kind, bytes)?;
        Ok(allocation.data.wrapping_add(start))
    }

    fn gather(&self, first: *const u8) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.width * self.height);
        for row in 0..self.height {
            // SAFETY: `classify` checked rows in an allocation, and the caller vouches for pageable ones.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(first.add(row * self.pitch), self.width) });
        }
        bytes
    }

    fn row<'a>(&self, first: *mut u8, row: usize) -> &'a mut [u8] {
        // SAFETY: as in `gather`; callers hold one row at a time.
        unsafe { std::slice::from_raw_parts_mut(first.add(row * self.pitch), self.width) }
    }
}

impl Driver {
    /// Copies on `stream`, or as the calls without `Async` do if there is none.
    pub fn copy(&mut self, to: Rows, from: Rows, stream: Option<Handle>) -> Status {
        let blocking = stream.is_none();
        let stream = self.stream(stream.unwrap_or(0))?;
        if to.width == 0 || to.height == 0 {
            return Ok(());
        }
        let (target, source) = (to.classify(self)?, from.classify(self)?);
        let on_host = |kind: Option<Kind>| kind.is_none_or(Kind::is_host);
        let (what, copies, bytes) = match (on_host(source), on_host(target)) {
            (true, false) => ("a copy to the device", "htod_copies", "htod_bytes"),
            (false, true) => ("a copy to the host", "dtoh_copies", "dtoh_bytes"),
            (false, false) => ("a copy between device buffers", "dtod_copies", "dtod_bytes"),
            (true, true) => ("a copy between host buffers", "htoh_copies", "htoh_bytes"),
        };
        self.count(copies, 1);
        self.count(bytes, (to.width * to.height) as u64);
        // A blocking call stages pageable memory before it returns. The manual says only that the others might.
        if blocking && source.is_none() {
            self.wait_for_stream(stream)?;
        }
        let staged = (blocking && source.is_none()).then(|| from.gather(from.address as *const u8));
        self.enqueue(stream, what, move |driver, stamp| {
            let bytes = match &staged {
                Some(bytes) => bytes.clone(),
                None if source.is_none() => from.gather(from.address as *const u8),
                None => from.gather(from.touch(driver, stamp, Use::Read)?),
            };
            let first = if target.is_some() { to.touch(driver, stamp, Use::Write)? } else { to.address as *mut u8 };
            bytes.chunks(to.width).enumerate().for_each(|(row, bytes)| to.row(first, row).copy_from_slice(bytes));
            Ok(())
        });
        let pinned = source.is_some_and(Kind::is_host) || on_host(target);
        if target.is_none() || blocking && pinned { self.wait_for_stream(stream) } else { Ok(()) }
    }

    pub fn fill<const N: usize>(
        &mut self,
        address: u64,
        item: [u8; N],
        count: usize,
        stream: Option<Handle>,
    ) -> Status {
        let blocking = stream.is_none();
        let stream = self.stream(stream.unwrap_or(0))?;
        if count == 0 {
            return Ok(());
        }
        require(address.is_multiple_of(N as u64), Error::InvalidValue)?;
        let to = Rows::flat(Side::Device, address, count.saturating_mul(N));
        let pinned = to.classify(self)?.is_some_and(Kind::is_host);
        self.enqueue(stream, "a fill", move |driver, stamp| {
            to.row(to.touch(driver, stamp, Use::Write)?, 0).as_chunks_mut().0.fill(item);
            Ok(())
        });
        if blocking && pinned { self.wait_for_stream(stream) } else { Ok(()) }
    }
}
