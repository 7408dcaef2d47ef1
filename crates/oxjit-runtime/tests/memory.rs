use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use oxjit_runtime::*;

const SIZES: [usize; 9] = [0, 1, 64, 65, 5000, 256 << 10, (256 << 10) + 1, 3 << 20, 9 << 20];

/// Slots as a compiled function has them.
struct Frame<const N: usize>([*mut Object; N]);

impl<const N: usize> Frame<N> {
    fn new() -> Self {
        Self([null_mut(); N])
    }

    fn allocate(&mut self, slot: usize, bytes: i64, zeroed: bool) -> *mut Object {
        // SAFETY: the frame owns its slots.
        unsafe { oxjit_allocate(&mut self.0[slot], bytes, zeroed.into()) }
    }

    fn buffer(&mut self, slot: usize, bytes: usize, zeroed: bool) -> &mut [u8] {
        let object = self.allocate(slot, bytes as i64, zeroed);
        assert!(header(object).capacity() >= bytes);
        // SAFETY: the buffer has room, and lives as long as the slot is left alone.
        unsafe { std::slice::from_raw_parts_mut(Object::data(object), bytes) }
    }

    fn hold(&mut self, objects: [*mut Object; N]) {
        // SAFETY: the tests pass only objects that some frame holds.
        unsafe { oxjit_hold(self.0.as_mut_ptr(), objects.as_ptr(), N) };
    }
}

impl<const N: usize> Drop for Frame<N> {
    fn drop(&mut self) {
        // SAFETY: the frame owns its slots.
        unsafe { oxjit_release_slots(self.0.as_mut_ptr(), N) };
        assert_eq!(self.0, [null_mut(); N]);
    }
}

fn header<'a>(object: *mut Object) -> &'a Object {
    // SAFETY: the tests pass only objects that some frame holds.
    unsafe { object.as_ref() }.expect("an object")
}

/// Runs `test` alone, checks that it leaks nothing, and returns how many allocations it made.
fn allocations(test: impl FnOnce()) -> u64 {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    let before = statistics();
    test();
    assert_eq!(statistics().live, before.live);
    statistics().allocations - before.allocations
}

#[test]
fn buffers_are_aligned_and_zeroed_wherever_their_memory_comes_from() {
    allocations(|| {
        for bytes in SIZES {
            for _fresh_then_cached in 0..8 {
                let mut frame = Frame::<1>::new();
                for _new_then_reused in 0..2 {
                    let data = frame.buffer(0, bytes, true);
                    assert_eq!(data.as_ptr().addr() % 64, 0);
                    assert!(data.iter().all(|&byte| byte == 0), "{bytes} bytes");
                    data.fill(0xff);
                }
            }
        }
    });
}

#[test]
fn a_slot_reuses_a_buffer_that_fits() {
    for bytes in SIZES {
        let made = allocations(|| {
            let mut frame = Frame::<1>::new();
            for bytes in [bytes, bytes, bytes / 2, bytes] {
                frame.buffer(0, bytes, false);
            }
        });
        assert_eq!(made, 1, "{bytes} bytes");
    }
}

#[test]
fn a_slot_replaces_a_buffer_that_is_too_small_or_far_too_large() {
    let made = allocations(|| {
        let mut frame = Frame::<1>::new();
        for bytes in [8, 1 << 20, 8] {
            frame.buffer(0, bytes, false);
        }
        assert_eq!(header(frame.0[0]).capacity(), 64);
    });
    assert_eq!(made, 3);
}

#[test]
fn a_buffer_that_is_held_elsewhere_is_left_intact() {
    allocations(|| {
        let (mut frame, mut holder) = (Frame::<1>::new(), Frame::<1>::new());
        let live = statistics().live;
        frame.buffer(0, 8, false).fill(7);
        holder.hold(frame.0);
        frame.buffer(0, 8, true);
        assert_eq!(statistics().live, live + 2);
        assert_eq!(holder.buffer(0, 8, false), [7; 8]);
    });
}

#[test]
fn an_impossible_size_gives_null() {
    allocations(|| {
        for bytes in [-1, i64::MIN, i64::MAX, i64::MAX - 4096, 1 << 60] {
            let mut frame = Frame::<1>::new();
            frame.buffer(0, 8, false);
            assert_eq!(frame.allocate(0, bytes, true), null_mut());
            assert_eq!(frame.0, [null_mut()]);
        }
    });
}

#[test]
fn slots_can_exchange_their_only_references() {
    allocations(|| {
        let mut frame = Frame::<3>::new();
        let [a, b, c] = [0, 1, 2].map(|slot| frame.allocate(slot, 8, false));
        let live = statistics().live;
        frame.hold([b, a, c]);
        assert_eq!((frame.0, statistics().live), ([b, a, c], live));
        assert_eq!([a, b, c].map(|object| header(object).reference_count()), [1, 1, 1]);
        frame.hold([a, a, a]);
        assert_eq!((header(a).reference_count(), statistics().live), (3, live - 2));
    });
}

#[test]
fn null_and_borrowed_objects_are_not_counted() {
    let made = allocations(|| {
        let borrowed = ptr::without_provenance_mut(0x1001);
        let mut frame = Frame::<3>::new();
        frame.hold([borrowed, null_mut(), borrowed]);
        assert_eq!(frame.0, [borrowed, null_mut(), borrowed]);
        assert_eq!(frame.buffer(0, 8, true), [0; 8]);
    });
    assert_eq!(made, 1);
}

#[test]
fn a_destructor_runs_once_and_its_object_is_not_reused() {
    static RUNS: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn destructor(_: *mut Object) {
        RUNS.fetch_add(1, Ordering::Relaxed);
    }
    let made = allocations(|| {
        let mut frame = Frame::<1>::new();
        // SAFETY: nothing else refers to the new object.
        unsafe { (*frame.allocate(0, 8, false)).set_destructor(destructor) };
        frame.allocate(0, 8, false);
    });
    assert_eq!((made, RUNS.load(Ordering::Relaxed)), (2, 1));
}

#[test]
fn threads_share_objects_and_caches() {
    allocations(|| {
        let mut owner = Frame::<1>::new();
        let shared = owner.allocate(0, 8, false).expose_provenance();
        std::thread::scope(|scope| {
            for thread in 1..=4u8 {
                scope.spawn(move || {
                    for round in 0..300 {
                        let mut frame = Frame::<2>::new();
                        frame.hold([ptr::with_exposed_provenance_mut(shared), null_mut()]);
                        let data = frame.buffer(1, SIZES[round % 7], false);
                        data.fill(thread);
                        std::thread::yield_now();
                        assert!(data.iter().step_by(61).all(|&byte| byte == thread));
                    }
                });
            }
        });
        assert_eq!(header(owner.0[0]).reference_count(), 1);
    });
}
