//! The driver's state, and the queue of work.
//!
//! Work runs in the order in which it was issued, and as late as it can: when the host waits for it. So a host that
//! does not wait sees stale pinned memory, and a fault surfaces at a later call, as on a real device.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use crate::error::{Error, Outcome, Status, require};
use crate::memory::{Kind, Memory};
use crate::order::{Clock, Footprint, Stamp, Use};
use crate::ptx::Module;
use crate::settings::Settings;

/// An opaque pointer of the API.
pub type Handle = usize;

const LEGACY_STREAM: Handle = 1;
const PER_THREAD_STREAM: Handle = 2;
const FIRST_STREAM: Handle = 0x2000_0000;
const QUEUE_DEPTH: usize = 256;

#[derive(Default)]
pub struct Device {
    pub retained: u32,
    pub flags: u32,
    pub sticky: Option<Error>,
    pub peers: Vec<usize>,
    pub limits: BTreeMap<u32, usize>,
    pub release_threshold: u64,
}

#[derive(Default)]
pub struct Stream {
    pub device: usize,
    /// Whether it synchronises with the legacy default stream.
    pub blocking: bool,
    pub destroyed: bool,
    pub clock: Clock,
    pub polled: bool,
    /// The graph that takes its work, while it is being captured.
    pub capture: Option<Handle>,
}

#[derive(Default)]
pub struct Event {
    pub device: usize,
    pub timing: bool,
    pub recorded: Option<Clock>,
    pub reached: Option<Instant>,
    /// The graph into which it was last recorded.
    pub capture: Option<Handle>,
    pub polled: bool,
}

#[derive(Clone)]
pub struct Kernel {
    pub device: usize,
    pub module: Arc<Module>,
    pub function: usize,
    pub max_dynamic_shared: u32,
    pub registers: u32,
}

#[derive(Default)]
pub struct HostThread {
    /// The stack of current contexts, as device ordinals.
    pub contexts: Vec<usize>,
    default_streams: BTreeMap<usize, usize>,
    pub in_host_function: bool,
}

thread_local! {
    pub static THREAD: RefCell<HostThread> = RefCell::default();
}

pub type Work = Rc<dyn Fn(&mut Driver, &Stamp) -> Outcome>;
/// Work that runs in order, each with what it is.
pub type Graph = Vec<(String, Work)>;

pub struct Driver {
    pub settings: Settings,
    pub initialised: bool,
    pub devices: Vec<Device>,
    pub memory: Memory,
    /// Each device's legacy default stream comes first, at the device's ordinal.
    pub streams: Vec<Stream>,
    pub events: BTreeMap<Handle, Event>,
    pub modules: BTreeMap<Handle, (usize, Arc<Module>)>,
    pub kernels: BTreeMap<Handle, Kernel>,
    /// Executable ones too.
    pub graphs: BTreeMap<Handle, Graph>,
    pub counts_sectors: bool,
    pub counters: BTreeMap<&'static str, u64>,
    pub last_fault: String,
    /// What the host has waited for. Its threads share one clock, because their own locks are invisible here.
    pub host: Clock,
    queue: VecDeque<(Stamp, Work)>,
    next_handle: Handle,
}

// SAFETY: its raw pointers are to memory that any thread may use, and one lock guards the whole.
unsafe impl Send for Driver {}

pub fn stream_handle(stream: usize) -> Handle {
    FIRST_STREAM + stream
}

/// Then a host function that is written in Python could never run, and a real driver would wait for ever.
fn holds_the_gil() -> bool {
    // SAFETY: where Python is loaded, this is a function of no arguments that any thread may call.
    unsafe {
        let check = libc::dlsym(libc::RTLD_DEFAULT, c"PyGILState_Check".as_ptr());
        !check.is_null() && std::mem::transmute::<*mut libc::c_void, extern "C" fn() -> i32>(check)() != 0
    }
}

impl Driver {
    pub fn new() -> Self {
        let settings = Settings::from_environment();
        let counters = "launches graph_launches instructions sectors modules_loaded allocations host_waits waits_with_gil faults htod_copies htod_bytes \
                        dtoh_copies dtoh_bytes dtod_copies dtod_bytes htoh_copies htoh_bytes";
        Driver {
            initialised: false,
            devices: (0..settings.devices).map(|_| Device::default()).collect(),
            memory: Memory::new(),
            streams: (0..settings.devices).map(|device| Stream { device, ..Stream::default() }).collect(),
            events: BTreeMap::new(),
            modules: BTreeMap::new(),
            kernels: BTreeMap::new(),
            graphs: BTreeMap::new(),
            counts_sectors: false,
            counters: counters.split(' ').map(|name| (name, 0)).collect(),
            last_fault: String::new(),
            host: Clock::default(),
            queue: VecDeque::new(),
            next_handle: 0x4000_0000,
            settings,
        }
    }

    pub fn count(&mut self, counter: &'static str, amount: u64) {
        *self.counters.entry(counter).or_default() += amount;
    }

    pub fn new_handle(&mut self) -> Handle {
        self.next_handle += 16;
        self.next_handle
    }

    pub fn ordinal(&self, device: i32) -> Status<usize> {
        usize::try_from(device).ok().filter(|&device| device < self.devices.len()).ok_or(Error::InvalidDevice)
    }

    pub fn healthy(&self, device: usize) -> Status {
        require(self.devices[device].retained > 0, Error::ContextDestroyed)?;
        self.devices[device].sticky.map_or(Ok(()), Err)
    }

    /// The device of this thread's current context.
    pub fn current(&self) -> Status<usize> {
        let device = THREAD.with_borrow(|thread| thread.contexts.last().copied()).ok_or(Error::InvalidContext)?;
        self.healthy(device).map(|()| device)
    }

    pub fn new_stream(&mut self, device: usize, blocking: bool) -> usize {
        self.streams.push(Stream { device, blocking, ..Stream::default() });
        self.streams.len() - 1
    }

    pub fn stream(&mut self, handle: Handle) -> Status<usize> {
        match handle {
            0 | LEGACY_STREAM => {
                let is_implied = self.streams.iter().any(|stream| stream.blocking && stream.capture.is_some());
                require(!is_implied, Error::CaptureImplicit).and_then(|()| self.current())
            }
            PER_THREAD_STREAM => {
                let device = self.current()?;
                Ok(THREAD.with_borrow_mut(|thread| {
                    *thread.default_streams.entry(device).or_insert_with(|| self.new_stream(device, true))
                }))
            }
            _ => {
                let index = handle.wrapping_sub(FIRST_STREAM);
                let stream = self.streams.get(index).filter(|stream| !stream.destroyed).ok_or(Error::InvalidHandle)?;
                self.healthy(stream.device).map(|()| index)
            }
        }
    }

    /// What waiting for a stream waits for.
    pub fn frontier(&self, stream: usize) -> Clock {
        let Stream { device, clock, .. } = &self.streams[stream];
        let mut clock = clock.clone();
        if stream == *device {
            for (index, other) in self.streams.iter().enumerate() {
                let spent = other.destroyed && other.clock.of(index) <= clock.of(index);
                if other.blocking && other.device == *device && !spent {
                    clock.join(&other.clock);
                }
            }
        }
        clock
    }

    pub fn enqueue(&mut self, stream: usize, what: &str, work: impl Fn(&mut Driver, &Stamp) -> Outcome + 'static) {
        self.enqueue_shared(stream, what, Rc::new(work));
    }

    pub fn enqueue_shared(&mut self, stream: usize, what: &str, work: Work) {
        if let Some(graph) = self.streams[stream].capture {
            return self.graphs.entry(graph).or_default().push((what.into(), work));
        }
        let mut clock = self.frontier(stream);
        if self.streams[stream].blocking {
            clock.join(&self.streams[self.streams[stream].device].clock);
        }
        clock.join(&self.host);
        clock.tick(stream);
        self.streams[stream].clock = clock.clone();
        self.queue.push_back((Stamp { what: what.into(), stream, clock, settled: self.host.clone() }, work));
        self.run(self.queue.len().saturating_sub(QUEUE_DEPTH));
    }

    fn run(&mut self, operations: usize) {
        for (stamp, work) in self.queue.drain(..operations).collect::<Vec<_>>() {
            let device = self.streams[stamp.stream].device;
            if self.devices[device].sticky.is_none()
                && let Err(fault) = work(self, &stamp)
            {
                eprintln!("stand-in CUDA driver: {}", fault.text);
                self.devices[device].sticky = Some(fault.error);
                self.last_fault = fault.text;
                self.count("faults", 1);
            }
        }
    }

    /// Runs everything, without the host having earned the right to rely on that.
    pub fn run_all(&mut self) {
        self.run(self.queue.len());
    }

    /// Every capture is taken to be in the global mode, which forbids waits and queries in all threads.
    pub fn ensure_not_capturing(&self) -> Status {
        require(self.streams.iter().all(|stream| stream.capture.is_none()), Error::CaptureUnsupported)
    }

    pub fn wait(&mut self, device: usize, clock: &Clock) -> Status {
        self.ensure_not_capturing()?;
        let is_work = |stamp: &Stamp| stamp.what.starts_with("kernel") || stamp.what.starts_with("a copy");
        let is_awaited = |stamp: &Stamp| stamp.clock.of(stamp.stream) <= clock.of(stamp.stream);
        self.count("host_waits", self.queue.iter().any(|(stamp, _)| is_work(stamp) && is_awaited(stamp)).into());
        self.count("waits_with_gil", holds_the_gil().into());
        self.reach(device, clock)
    }

    /// Runs the work up to a point, which the host then knows to be done.
    pub fn reach(&mut self, device: usize, clock: &Clock) -> Status {
        let last = self.queue.iter().rposition(|(stamp, _)| stamp.clock.of(stamp.stream) <= clock.of(stamp.stream));
        self.run(last.map_or(0, |last| last + 1));
        self.host.join(clock);
        self.healthy(device)
    }

    pub fn wait_for_stream(&mut self, stream: usize) -> Status {
        self.wait(self.streams[stream].device, &self.frontier(stream))
    }

    pub fn wait_for_device(&mut self, device: usize) -> Status {
        let mut clock = Clock::default();
        self.streams.iter().filter(|stream| stream.device == device).for_each(|stream| clock.join(&stream.clock));
        self.wait(device, &clock)
    }

    pub fn allocate(&mut self, len: usize, kind: Kind, device: usize) -> Status<u64> {
        require(len > 0, Error::InvalidValue)?;
        let room = match kind.is_device() {
            true => self.settings.memory.saturating_sub(self.memory.used(device)),
            false => self.settings.memory.saturating_mul(4),
        };
        require(len as u64 <= room, Error::OutOfMemory)?;
        self.count("allocations", 1);
        Ok(self.memory.allocate(len as u64, kind, device, None)?.base)
    }

    /// Queues a write of a whole allocation, which is what its beginning and its end amount to.
    pub fn claim(&mut self, stream: usize, what: &str, base: u64, free: bool) {
        self.enqueue(stream, what, move |driver, stamp| {
            let Some(allocation) = driver.memory.find(base) else { return Ok(()) };
            allocation.record(stamp, Use::Write, Footprint::span(0..allocation.len as usize))?;
            if free {
                driver.memory.allocations.remove(&base);
            }
            Ok(())
        });
    }

    /// Destroys everything in a device's primary context.
    pub fn reset(&mut self, device: usize) {
        self.run_all();
        self.memory.allocations.retain(|_, allocation| allocation.device != device);
        self.events.retain(|_, event| event.device != device);
        self.modules.retain(|_, (owner, _)| *owner != device);
        self.kernels.retain(|_, kernel| kernel.device != device);
        for stream in self.streams.iter_mut().filter(|stream| stream.device == device) {
            stream.destroyed = true;
            self.host.join(&stream.clock);
        }
        self.devices[device] = Device { retained: self.devices[device].retained, ..Device::default() };
    }
}
