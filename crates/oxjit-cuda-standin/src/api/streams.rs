//! Streams, events and host functions.

use std::time::Instant;

use super::devices::context_handle;
use super::{Ptr, code, enter_initialised};
use crate::driver::{Driver, Event, Handle, THREAD, stream_handle};
use crate::error::{Error, Status, require};

const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;

fn create_stream(driver: &mut Driver, out: Ptr<Handle>, flags: u32) -> Status {
    require(flags <= NON_BLOCKING, Error::InvalidValue)?;
    out.set(stream_handle(driver.new_stream(driver.current()?, flags != NON_BLOCKING)))
}

fn event(driver: &mut Driver, handle: Handle) -> Status<&mut Event> {
    driver.healthy(driver.events.get(&handle).ok_or(Error::InvalidHandle)?.device)?;
    driver.events.get_mut(&handle).ok_or(Error::InvalidHandle)
}

fn awaitable(driver: &mut Driver, handle: Handle) -> Status<&mut Event> {
    require(event(driver, handle)?.capture.is_none(), Error::CapturedEvent)?;
    driver.ensure_not_capturing()?;
    event(driver, handle)
}

/// Unfinished work is not ready at every other poll, so callers meet both answers and their loops end.
fn poll(polled: &mut bool, finished: bool) -> Status {
    *polled = !finished && !*polled;
    require(!*polled, Error::NotReady)
}

fn elapsed(driver: &mut Driver, out: Ptr<f32>, start: Handle, end: Handle) -> Status {
    let host = driver.host.clone();
    let mut reached = |handle| {
        let event = event(driver, handle)?;
        let clock = event.recorded.as_ref().filter(|_| event.timing).ok_or(Error::InvalidHandle)?;
        event.reached.filter(|_| host.includes(clock)).ok_or(Error::NotReady)
    };
    let (start, end) = (reached(start)?, reached(end)?);
    out.set(1000.0 * ((end - start).as_secs_f32() - (start - end).as_secs_f32()))
}

api! {
    fn cuStreamCreate(driver, out: Ptr<Handle>, flags: u32) { create_stream(driver, out, flags) }
    fn cuStreamSynchronize(driver, handle: Handle) { driver.stream(handle).and_then(|at| driver.wait_for_stream(at)) }

    fn cuStreamCreateWithPriority(driver, out: Ptr<Handle>, flags: u32, _priority: i32) {
        create_stream(driver, out, flags)
    }

    fn cuStreamDestroy_v2(driver, handle: Handle) {
        require(handle > 2, Error::InvalidHandle)?;
        driver.stream(handle).map(|stream| driver.streams[stream].destroyed = true)
    }

    fn cuStreamGetCtx(driver, handle: Handle, out: Ptr<Handle>) {
        driver.stream(handle).and_then(|stream| out.set(context_handle(driver.streams[stream].device)))
    }

    fn cuStreamGetFlags(driver, handle: Handle, out: Ptr<u32>) {
        driver.stream(handle).and_then(|stream| out.set((handle > 2 && !driver.streams[stream].blocking).into()))
    }

    fn cuStreamQuery(driver, handle: Handle) {
        let stream = driver.stream(handle)?;
        driver.ensure_not_capturing()?;
        let finished = driver.host.includes(&driver.frontier(stream));
        poll(&mut driver.streams[stream].polled, finished)?;
        driver.reach(driver.streams[stream].device, &driver.frontier(stream))
    }

    fn cuStreamWaitEvent(driver, handle: Handle, awaited: Handle, flags: u32) {
        require(flags == 0, Error::InvalidValue)?;
        let stream = driver.stream(handle)?;
        if let Some(graph) = event(driver, awaited)?.capture {
            require(stream != driver.streams[stream].device, Error::CaptureImplicit)?;
            driver.streams[stream].capture = Some(graph);
            return Ok(());
        }
        let clock = event(driver, awaited)?.recorded.clone().unwrap_or_default();
        driver.streams[stream].clock.join(&clock);
        Ok(())
    }

    fn cuEventCreate(driver, out: Ptr<Handle>, flags: u32) {
        require(flags < 8, Error::InvalidValue)?;
        let (device, handle) = (driver.current()?, driver.new_handle());
        driver.events.insert(handle, Event { device, timing: flags & DISABLE_TIMING == 0, ..Event::default() });
        out.set(handle)
    }

    fn cuEventDestroy_v2(driver, handle: Handle) { driver.events.remove(&handle).map(drop).ok_or(Error::InvalidHandle) }

    fn cuEventRecord(driver, handle: Handle, stream: Handle) {
        let stream = driver.stream(stream)?;
        require(event(driver, handle)?.device == driver.streams[stream].device, Error::InvalidHandle)?;
        event(driver, handle)?.capture = driver.streams[stream].capture;
        driver.enqueue(stream, "an event", move |driver, _| {
            driver.events.entry(handle).and_modify(|event| event.reached = Some(Instant::now()));
            Ok(())
        });
        event(driver, handle)?.recorded = Some(driver.streams[stream].clock.clone());
        Ok(())
    }

    fn cuEventSynchronize(driver, handle: Handle) {
        let Event { device, recorded, .. } = awaitable(driver, handle)?;
        let (device, clock) = (*device, recorded.clone().unwrap_or_default());
        driver.wait(device, &clock)
    }

    fn cuEventQuery(driver, handle: Handle) {
        let clock = awaitable(driver, handle)?.recorded.clone().unwrap_or_default();
        let finished = driver.host.includes(&clock);
        let Event { device, polled, .. } = event(driver, handle)?;
        poll(polled, finished)?;
        let device = *device;
        driver.reach(device, &clock)
    }

    fn cuEventElapsedTime(driver, out: Ptr<f32>, start: Handle, end: Handle) { elapsed(driver, out, start, end) }
    fn cuEventElapsedTime_v2(driver, out: Ptr<f32>, start: Handle, end: Handle) { elapsed(driver, out, start, end) }
}

/// Finishes the stream's work and calls `function` at once with its result, outside the driver's lock.
/// The host then counts as having waited, because the function may tell it so.
fn call_on_host(stream: Handle, function: impl FnOnce(Status)) -> u32 {
    let finished = enter_initialised(|driver| {
        let stream = driver.stream(stream)?;
        driver.enqueue(stream, "a host function", |_, _| Ok(()));
        Ok(driver.wait_for_stream(stream))
    });
    code(finished.map(|status| {
        THREAD.with_borrow_mut(|thread| thread.in_host_function = true);
        function(status);
        THREAD.with_borrow_mut(|thread| thread.in_host_function = false);
    }))
}

#[unsafe(no_mangle)]
extern "C" fn cuLaunchHostFunc(stream: Handle, function: Option<extern "C" fn(usize)>, data: usize) -> u32 {
    let Some(function) = function else { return Error::InvalidValue as u32 };
    call_on_host(stream, |status| {
        if status.is_ok() {
            function(data);
        }
    })
}

type Callback = extern "C" fn(Handle, u32, usize);

#[unsafe(no_mangle)]
extern "C" fn cuStreamAddCallback(stream: Handle, callback: Option<Callback>, data: usize, flags: u32) -> u32 {
    let Some(callback) = callback.filter(|_| flags == 0) else { return Error::InvalidValue as u32 };
    call_on_host(stream, |status| callback(stream, code(status), data))
}
