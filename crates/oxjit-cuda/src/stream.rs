//! Streams, and the events that order them.

use std::ptr::null_mut;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Instant;

use cudarc::driver::sys::{self, CUevent_flags, CUresult, CUstream_flags};

use crate::driver::Handle;
use crate::selection::is_set;
use crate::{Device, Error, Result};

/// A queue of work on a device. Clones are the same stream.
#[derive(Clone)]
pub struct Stream {
    device: Device,
    handle: u64,
    owner: Option<Arc<Owner>>,
}

struct Owner(Device, u64);

impl Device {
    /// The legacy default stream. Work on it waits for every stream from [`Stream::new`], and they wait for it.
    #[inline]
    pub fn default_stream(self) -> Stream {
        Stream { device: self, handle: 0, owner: None }
    }
}

impl Stream {
    /// The driver's second name for the default stream, whose first is 0.
    pub const LEGACY: u64 = 1;
    /// The handle that stands for the calling thread's own default stream.
    pub const PER_THREAD: u64 = 2;

    /// That of the default stream which a program written for Numba means.
    pub fn implied_handle() -> u64 {
        static IS_PER_THREAD: LazyLock<bool> = LazyLock::new(|| is_set("NUMBA_CUDA_PER_THREAD_DEFAULT_STREAM"));
        if *IS_PER_THREAD { Stream::PER_THREAD } else { 0 }
    }

    #[inline]
    pub fn implied(device: Device) -> Stream {
        Stream { device, handle: Stream::implied_handle(), owner: None }
    }

    pub fn new(device: Device) -> Result<Stream> {
        let mut raw = null_mut();
        let Some(_context) = device.enter()? else {
            // An address serves as a handle that no other live stream has.
            let owner = Arc::new(Owner(device, 0));
            return Ok(Stream { device, handle: Arc::as_ptr(&owner) as u64, owner: Some(owner) });
        };
        // SAFETY: the pointer is to a live value.
        unsafe { call!(cuStreamCreate(&mut raw, CUstream_flags::CU_STREAM_DEFAULT as u32)) }?;
        Ok(Stream { device, handle: raw as u64, owner: Some(Arc::new(Owner(device, raw as u64))) })
    }

    /// A stream that something else owns, or one of the default streams.
    ///
    /// # Safety
    /// The handle must be valid in the device's primary context whenever work is given to the result.
    pub unsafe fn from_handle(device: Device, handle: u64) -> Stream {
        Stream { device, handle: if handle == Stream::LEGACY { 0 } else { handle }, owner: None }
    }

    #[inline]
    pub fn device(&self) -> Device {
        self.device
    }

    pub fn handle(&self) -> u64 {
        self.handle
    }

    #[inline]
    pub(crate) fn raw(&self) -> sys::CUstream {
        self.handle as sys::CUstream
    }

    /// Whether a clone still means this stream later, and on another thread.
    pub(crate) fn is_lasting(&self) -> bool {
        self.handle == 0 || self.owner.is_some()
    }

    /// Waits for the work queued so far, and reports a failed check.
    pub fn synchronize(&self) -> Result<()> {
        self.finish()?;
        self.device.take_fault()
    }

    pub(crate) fn finish(&self) -> Result<()> {
        let Some(_context) = self.device.enter()? else { return Ok(()) };
        // SAFETY: the stream is alive.
        unsafe { call!(cuStreamSynchronize(self.raw())) }
    }

    /// Whether all the work queued so far is done. If it is, a failed check is reported.
    pub fn query(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        let is_done = done(self.device, || unsafe { call!(cuStreamQuery(self.raw())) })?;
        if is_done { self.device.take_fault().map(|()| true) } else { Ok(false) }
    }

    /// Whether its work is going into a graph. Then nothing runs yet, and the driver forbids waits and queries.
    pub fn is_capturing(&self) -> Result<bool> {
        let (Some(_context), 1..) = (self.device.enter()?, self.handle) else { return Ok(false) };
        let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is alive, and the pointer is to a live value.
        unsafe { call!(cuStreamIsCapturing(self.raw(), &mut status)) }?;
        Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// Makes later work on this stream wait for the event.
    pub fn wait(&self, event: &Event) -> Result<()> {
        let (Some(_context), Some(Handle(raw))) = (self.device.enter()?, event.raw) else { return event.finish() };
        // SAFETY: the stream and the event are alive.
        unsafe { call!(cuStreamWaitEvent(self.raw(), raw, 0)) }
    }

    /// Makes later work on this stream wait for what `other` holds now.
    pub fn follow(&self, other: &Stream) -> Result<()> {
        let is_blocking = |stream: &Stream| stream.is_lasting() || stream.handle == Stream::PER_THREAD;
        let implied = self.device == other.device
            && is_blocking(self)
            && is_blocking(other)
            && (self.handle == 0 || other.handle == 0);
        // Work in a graph runs when the graph is launched, so it has no order with what is queued outside it.
        if self == other || implied || !other.device.is_gpu() || self.is_capturing()? != other.is_capturing()? {
            return Ok(());
        }
        let event = Event::new(other.device, false)?;
        event.record(other)?;
        self.wait(&event)
    }
}

impl PartialEq for Stream {
    #[inline]
    fn eq(&self, other: &Stream) -> bool {
        self.handle == other.handle && self.device == other.device
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Ok(Some(_context)) = self.0.enter() {
            // SAFETY: no clone is left, and the driver lets queued work finish.
            let _ = unsafe { call!(cuStreamDestroy_v2(self.1 as sys::CUstream)) };
        }
    }
}

fn done(device: Device, query: impl FnOnce() -> Result<()>) -> Result<bool> {
    match device.enter()?.map_or(Ok(()), |_context| query()) {
        Ok(()) => Ok(true),
        Err(error) if error.is(CUresult::CUDA_ERROR_NOT_READY) => Ok(false),
        Err(error) => Err(error),
    }
}

/// A mark in a stream, to wait for or to time.
pub struct Event {
    device: Device,
    raw: Option<Handle<sys::CUevent_st>>,
    timing: bool,
    /// When an event with timing was last recorded, by the host's clock.
    recorded: Mutex<Option<Instant>>,
}

impl Event {
    pub fn new(device: Device, timing: bool) -> Result<Event> {
        let mut event = Event { device, raw: None, timing, recorded: Mutex::new(None) };
        if let Some(_context) = device.enter()? {
            let flags = if timing { CUevent_flags::CU_EVENT_DEFAULT } else { CUevent_flags::CU_EVENT_DISABLE_TIMING };
            let mut raw = null_mut();
            // SAFETY: the pointer is to a live value.
            unsafe { call!(cuEventCreate(&mut raw, flags as u32)) }?;
            event.raw = Some(Handle(raw));
        }
        Ok(event)
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        self.device.ensure_is(stream.device, "the event")?;
        if let (Some(_context), Some(Handle(raw))) = (self.device.enter()?, self.raw) {
            // SAFETY: the event and the stream are alive.
            unsafe { call!(cuEventRecord(raw, stream.raw())) }?;
        }
        *self.recorded.lock().unwrap_or_else(PoisonError::into_inner) = self.timing.then(Instant::now);
        Ok(())
    }

    /// Waits for the work before the event, and reports a failed check.
    pub fn synchronize(&self) -> Result<()> {
        self.finish()?;
        self.device.take_fault()
    }

    /// Waits for the work before the event, and leaves a failed check for the next synchronisation.
    pub fn finish(&self) -> Result<()> {
        let (Some(_context), Some(Handle(raw))) = (self.device.enter()?, self.raw) else { return Ok(()) };
        // SAFETY: the event is alive.
        unsafe { call!(cuEventSynchronize(raw)) }
    }

    /// Whether the work before the event is done. If it is, a failed check is reported.
    pub fn query(&self) -> Result<bool> {
        if self.is_reached()? { self.device.take_fault().map(|()| true) } else { Ok(false) }
    }

    /// The same, but a failed check is left for the next synchronisation.
    pub fn is_reached(&self) -> Result<bool> {
        // SAFETY: the event is alive.
        done(self.device, || self.raw.map_or(Ok(()), |Handle(raw)| unsafe { call!(cuEventQuery(raw)) }))
    }

    /// The time from this event to `end`. It waits for both.
    pub fn milliseconds_until(&self, end: &Event) -> Result<f32> {
        end.device.ensure_is(self.device, "the second event")?;
        let time = |event: &Event| event.recorded.lock().unwrap_or_else(PoisonError::into_inner).ok_or(Error::NotTimed);
        let from = time(self)?;
        let to = time(end)?;
        self.synchronize()?;
        end.synchronize()?;
        let (Some(_context), Some(Handle(first)), Some(Handle(last))) = (self.device.enter()?, self.raw, end.raw)
        else {
            return Ok(((to - from).as_secs_f32() - (from - to).as_secs_f32()) * 1e3);
        };
        let mut milliseconds = 0.0;
        // SAFETY: the events are alive.
        unsafe { call!(cuEventElapsedTime(&mut milliseconds, first, last)) }?;
        Ok(milliseconds)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let (Ok(Some(_context)), Some(Handle(raw))) = (self.device.enter(), self.raw) {
            // SAFETY: the event is ours, and the driver keeps it for the streams that still wait for it.
            let _ = unsafe { call!(cuEventDestroy_v2(raw)) };
        }
    }
}
