use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use oxjit_runtime::*;

/// More than one thread wakes directly, so that workers must wake each other.
const THREADS: usize = 12;

/// Gives a test the pool to itself.
fn pool() -> MutexGuard<'static, ()> {
    static ALONE: Mutex<()> = Mutex::new(());
    let alone = ALONE.lock().unwrap_or_else(PoisonError::into_inner);
    set_max_threads(THREADS).unwrap();
    set_thread_count(THREADS).unwrap();
    alone
}

fn runs_each_chunk_once(chunks: usize) -> bool {
    let runs: Vec<_> = (0..chunks).map(|_| AtomicUsize::new(0)).collect();
    parallel(chunks, &|chunk| {
        runs[chunk].fetch_add(1, SeqCst);
    });
    runs.iter().all(|runs| runs.load(SeqCst) == 1)
}

/// Runs `chunks` chunks that each wait until `awaited` have begun, and returns the threads that ran them.
fn meet(chunks: usize, awaited: usize) -> BTreeSet<usize> {
    let (arrived, ids) = (AtomicUsize::new(0), Mutex::new(BTreeSet::new()));
    let give_up = Instant::now() + Duration::from_secs(20);
    parallel(chunks, &|_| {
        ids.lock().unwrap().insert(thread_id());
        arrived.fetch_add(1, SeqCst);
        while arrived.load(SeqCst) < awaited && Instant::now() < give_up {
            thread::sleep(Duration::from_micros(100));
        }
    });
    ids.into_inner().unwrap()
}

#[test]
fn every_chunk_runs_once() {
    let _pool = pool();
    for threads in [1, 2, 3, THREADS] {
        set_thread_count(threads).unwrap();
        for chunks in (0..300).chain([2048, 2049, 10_000]) {
            assert!(runs_each_chunk_once(chunks), "{chunks} chunks on {threads} threads");
        }
    }
}

#[test]
fn all_threads_take_part_whether_spinning_dozing_or_asleep() {
    let _pool = pool();
    for pause in [0, 0, 2, 300] {
        thread::sleep(Duration::from_millis(pause));
        assert_eq!(meet(THREADS, THREADS), (0..THREADS).collect());
    }
}

#[test]
fn a_loop_that_was_brief_gets_its_threads_when_it_is_long() {
    let _pool = pool();
    for pause in [0, 2, 300] {
        for _ in 0..100 {
            meet(2, 0);
        }
        thread::sleep(Duration::from_millis(pause));
        assert_eq!(meet(THREADS, THREADS).len(), THREADS);
    }
}

#[test]
fn the_thread_count_limits_a_loop_and_belongs_to_its_caller() {
    let _pool = pool();
    meet(THREADS, THREADS);
    assert_eq!(oxjit_set_num_threads(3), 3);
    assert_eq!(meet(256, 3), (0..3).collect());
    parallel(256, &|_| assert!(oxjit_get_num_threads() == 3 && oxjit_get_thread_id() < 3));
    assert_eq!(thread::spawn(thread_count).join().unwrap(), THREADS);
}

#[test]
fn thread_counts_out_of_range_change_nothing() {
    let _pool = pool();
    assert_eq!([0, -1, THREADS as i64 + 1].map(|count| oxjit_set_num_threads(count)), [0; 3]);
    assert_eq!(set_thread_count(13).unwrap_err().to_string(), "the number of threads must be between 1 and 12, not 13");
    assert!(set_max_threads(0).is_err());
    assert_eq!((thread_count(), max_threads()), (THREADS, THREADS));
}

#[test]
fn the_lowest_failure_is_reported_at_any_thread_count() {
    struct Env {
        lowest: i64,
        ran: Vec<AtomicBool>,
    }

    unsafe extern "C" fn body(context: *mut Context, env: *const u8, chunk: i64) -> u32 {
        // SAFETY: the test passes an `Env`, and the pool this thread's context.
        let (context, env) = unsafe { (&mut *context, &*env.cast::<Env>()) };
        env.ran[chunk as usize].store(true, SeqCst);
        if chunk <= env.lowest {
            thread::yield_now();
        }
        if chunk < env.lowest {
            return 0;
        }
        (context.site, context.values) = (chunk as u64, [chunk as u64 * 2; 32]);
        chunk as u32 + 1
    }

    let _pool = pool();
    for threads in [1, 2, 5, THREADS] {
        set_thread_count(threads).unwrap();
        for lowest in (0..256).step_by(17) {
            let env = Env { lowest, ran: (0..256).map(|_| AtomicBool::new(false)).collect() };
            let mut context = Context::new();
            // SAFETY: `body` expects an `Env`, which is `Sync`.
            let status = unsafe { oxjit_parallel(&mut context, body, (&raw const env).cast(), 256) };
            assert_eq!((status, context.site), (lowest as u32 + 1, lowest as u64));
            assert_eq!(context.values, [lowest as u64 * 2; 32]);
            assert_eq!(context.stack_limit, Context::new().stack_limit);
            assert!(env.ran[..lowest as usize].iter().all(|ran| ran.load(SeqCst)));
        }
    }
}

#[test]
fn a_failure_cancels_higher_chunks() {
    let _pool = pool();
    for threads in [1, 2] {
        set_thread_count(threads).unwrap();
        let finished = AtomicUsize::new(0);
        let body = |chunk| {
            if chunk == 0 {
                panic::resume_unwind(Box::new(()));
            }
            thread::sleep(Duration::from_millis(50));
            finished.fetch_add(1, SeqCst);
        };
        assert!(panic::catch_unwind(|| parallel(256, &body)).is_err());
        assert!(finished.into_inner() < 128);
    }
}

#[test]
fn a_panic_reaches_the_caller_and_the_pool_carries_on() {
    let _pool = pool();
    let body = |chunk| {
        if chunk >= 40 {
            panic::resume_unwind(Box::new(chunk));
        }
    };
    let payload = panic::catch_unwind(|| parallel(64, &body)).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&40usize));
    assert_eq!(meet(THREADS, THREADS).len(), THREADS);
}

#[test]
fn a_nested_loop_stays_on_its_thread() {
    let _pool = pool();
    let total = AtomicUsize::new(0);
    parallel(64, &|_| {
        let outer = thread::current().id();
        parallel(64, &|_| {
            assert_eq!(thread::current().id(), outer);
            total.fetch_add(1, SeqCst);
        });
    });
    assert_eq!(total.into_inner(), 64 * 64);
}

#[test]
fn many_threads_can_call_at_once() {
    let _pool = pool();
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert!((0..2000).all(|call| runs_each_chunk_once(call % 257))));
        }
    });
}

#[test]
fn a_child_forked_while_the_pool_is_busy_has_a_pool_and_memory_of_its_own() {
    fn allocates() -> bool {
        let mut slot = std::ptr::null_mut();
        // SAFETY: the slot is ours.
        unsafe {
            let succeeded = !oxjit_allocate(&mut slot, 1 << 20, 0).is_null();
            oxjit_release(slot);
            succeeded
        }
    }

    fn child_succeeds() -> bool {
        let mut status = -1;
        // SAFETY: the child uses only the runtime and `malloc`, and leaves by `_exit`.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(60);
                let works = allocates() && runs_each_chunk_once(256) && meet(THREADS, THREADS).len() == THREADS;
                libc::_exit(if works { 0 } else { 1 });
            }
            libc::waitpid(child, &mut status, 0);
        }
        status == 0
    }

    let _pool = pool();
    let stop = AtomicBool::new(false);
    let succeeded = thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(SeqCst) {
                parallel(256, &|_| assert!(allocates()));
            }
        });
        let succeeded = (0..20).all(|_| child_succeeds());
        stop.store(true, SeqCst);
        succeeded
    });
    assert!(succeeded);
}
