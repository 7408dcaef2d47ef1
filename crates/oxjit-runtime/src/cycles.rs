//! Frees the instances that only refer to each other, as those of a doubly linked list do.
//!
//! Each thread notes the instances that it makes of a class that can form a cycle. A note is no reference, so an instance
//! outside a cycle is destroyed as promptly as any other object. A collection subtracts the references that the
//! instances, and the lists that they reach, hold to each other. Whatever has a reference left is in use, as is all that
//! it reaches. The rest is emptied.

use crate::memory::Weak;
use crate::{List, Object, oxjit_release, oxjit_retain};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::mem::{replace, take};
use std::sync::atomic::{AtomicUsize, Ordering};

symbols!(oxjit_track);

/// Fewer would be collected too often, and many more would leave the cache.
const MIN_TRACKED: usize = 512;

/// How many [`Sharer`]s there are.
static SHARERS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static TRACKED: RefCell<Tracked> = const { RefCell::new(Tracked::new(false)) };
}

/// Stands for a call that runs without the host's lock, and may change what other calls can reach. Make it with the lock.
pub struct Sharer(());

impl Sharer {
    pub fn begin() -> Sharer {
        SHARERS.fetch_add(1, Ordering::AcqRel);
        Sharer(())
    }
}

impl Drop for Sharer {
    fn drop(&mut self) {
        SHARERS.fetch_sub(1, Ordering::AcqRel);
    }
}

/// Which lists a collection looks into.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Those that only the tracked instances lead to, which no other thread can be changing.
    Own,
    All,
}

/// Instances that may form cycles.
#[derive(Default)]
pub struct Tracked {
    instances: Vec<Weak>,
    /// How many the last sweep left, and how many the last collection found in use, with their lists.
    swept: usize,
    live: usize,
    /// Whether a [`Sharer`] may have been given some.
    may_be_shared: bool,
}

impl Tracked {
    pub const fn new(may_be_shared: bool) -> Tracked {
        Tracked { instances: Vec::new(), swept: 0, live: 0, may_be_shared }
    }

    /// Runs `work`, and notes here the instances that it makes.
    pub fn during<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let earlier = TRACKED.replace(take(self));
        let result = work();
        *self = TRACKED.replace(earlier);
        self.sweep();
        result
    }

    pub fn is_empty(&self) -> bool {
        self.instances.is_empty()
    }

    pub fn append(&mut self, other: &mut Tracked) {
        self.instances.append(&mut other.instances);
    }

    /// Leaves them to this thread's collections.
    pub fn adopt(mut self) {
        if !self.is_empty() {
            TRACKED.with_borrow_mut(|tracked| tracked.append(&mut self));
        }
    }

    /// Sweeps if that is due, and tells whether a collection is. Each waits until the instances have grown in
    /// proportion, which keeps the cost for each one constant.
    pub fn needs_collection(&mut self) -> bool {
        if self.instances.len() < MIN_TRACKED.max(2 * self.swept) {
            return false;
        }
        self.sweep();
        self.swept >= (MIN_TRACKED / 2).max(4 * self.live)
    }

    /// Frees the memory of those that have been destroyed.
    fn sweep(&mut self) {
        self.instances.retain(|instance| !instance.is_dead());
        self.swept = self.instances.len();
        self.live = self.live.min(self.swept);
    }

    /// For instances that this thread has made in its current call.
    pub fn collect_own(&mut self) {
        self.collect_unless(self.may_be_shared && SHARERS.load(Ordering::Acquire) > 0, Reach::Own);
    }

    /// For instances that have outlasted their calls, and that any thread may have.
    ///
    /// # Safety
    /// The caller must hold the host's lock.
    pub unsafe fn collect_shared(&mut self) {
        self.collect_unless(SHARERS.load(Ordering::Acquire) > 0 || crate::pool::is_busy(), Reach::All);
    }

    fn collect_unless(&mut self, may_be_changing: bool, reach: Reach) {
        self.sweep();
        self.live = self.instances.len();
        if may_be_changing || self.is_empty() {
            return;
        }
        // SAFETY: no other thread is changing what the graph looks into.
        let in_use = unsafe { Graph::of(&self.instances, reach) }.in_use();
        self.live = in_use.iter().filter(|&&is_used| is_used).count();
        let unused = self.instances.iter().zip(in_use).filter(|pair| !pair.1);
        let garbage: Vec<_> = unused.map(|pair| pair.0.object()).collect();
        // SAFETY: these are live instances that nothing in use can reach. Each is held until all are empty.
        unsafe {
            garbage.iter().for_each(|&object| oxjit_retain(object));
            garbage.iter().for_each(|&object| _ = List::of(object).resize(0));
            garbage.iter().for_each(|&object| oxjit_release(object));
        }
        if !garbage.is_empty() {
            self.sweep();
        }
    }
}

/// The instances, then the lists that they reach, and the references among them.
struct Graph {
    /// For each, how many references to it come from elsewhere.
    outside: Vec<usize>,
    /// For each, its part of `targets`.
    edges: Vec<(usize, usize)>,
    targets: Vec<usize>,
}

impl Graph {
    /// # Safety
    /// No other thread may be changing the instances, or the lists that `reach` takes in.
    unsafe fn of(instances: &[Weak], reach: Reach) -> Graph {
        let mut objects: Vec<_> = instances.iter().map(Weak::object).collect();
        instances.iter().enumerate().for_each(|(at, instance)| instance.set_place(at));
        // SAFETY: a weak reference keeps its header. Any other object is held by one that is looked into.
        let header = |object: *mut Object| unsafe { &*object };
        let mut outside: Vec<_> = objects.iter().map(|&object| header(object).reference_count()).collect();
        // A finaliser may have started this collection while it was destroying an instance.
        let mut pending: Vec<_> = (0..objects.len()).filter(|&at| outside[at] > 0).collect();
        outside.iter_mut().for_each(|count| *count = 1.max(*count));
        let (mut edges, mut targets) = (vec![(0, 0); objects.len()], Vec::new());
        let mut places = FxHashMap::default();
        while let Some(parent) = pending.pop() {
            let start = targets.len();
            // SAFETY: the caller vouches for the list.
            let list = unsafe { &*Object::data(objects[parent]).cast::<List>() };
            for child in list.children().filter(|&child| List::is_list(header(child))) {
                let (place, known) = (header(child).weak_place(), objects.len());
                let is_instance = objects[..instances.len()].get(place) == Some(&child);
                let count = header(child).reference_count();
                let at = match count {
                    _ if is_instance => place,
                    1 => known,
                    _ => *places.entry(child).or_insert(known),
                };
                if at == known {
                    objects.push(child);
                    outside.push(count);
                    edges.push((0, 0));
                }
                outside[at] -= 1;
                targets.push(at);
                if !is_instance && if reach == Reach::All { at == known } else { outside[at] == 0 } {
                    pending.push(at);
                }
            }
            edges[parent] = (start, targets.len());
        }
        Graph { outside, edges, targets }
    }

    fn in_use(&self) -> Vec<bool> {
        let mut in_use: Vec<_> = self.outside.iter().map(|&count| count > 0).collect();
        let mut pending: Vec<_> = (0..in_use.len()).filter(|&at| in_use[at]).collect();
        while let Some(at) = pending.pop() {
            let (start, end) = self.edges[at];
            pending.extend(self.targets[start..end].iter().filter(|&&child| !replace(&mut in_use[child], true)));
        }
        in_use
    }
}

/// # Safety
/// As for [`track`].
unsafe extern "C" fn oxjit_track(object: *mut Object) {
    // SAFETY: the caller vouches for the object.
    if unsafe { track(object) } {
        collect_cycles();
    }
}

/// Notes an instance, and tells whether a collection is due.
///
/// # Safety
/// The object must be the storage of a new instance.
pub unsafe fn track(object: *mut Object) -> bool {
    TRACKED.with_borrow_mut(|tracked| {
        // Then the next instance can have the memory of a temporary one.
        while tracked.instances.pop_if(|last| last.is_dead()).is_some() {}
        // SAFETY: the caller vouches for the object.
        tracked.instances.extend(unsafe { Weak::new(object) });
        tracked.needs_collection()
    })
}

/// Frees the cycles among the instances that this thread has noted.
pub fn collect_cycles() {
    if TRACKED.with_borrow(Tracked::is_empty) {
        return;
    }
    // A finaliser may run compiled code that makes more.
    let mut tracked = TRACKED.take();
    tracked.collect_own();
    TRACKED.replace(tracked).adopt();
}

/// Runs code that must leave alone what was tracked before, since other threads may now use that.
pub fn with_own_cycles<T>(work: impl FnOnce() -> T) -> T {
    let mut own = Tracked::new(false);
    let result = own.during(work);
    own.adopt();
    result
}
