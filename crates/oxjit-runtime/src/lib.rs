//! What compiled code calls: reference-counted memory, lists, tables, text, masks, the thread pool and the scheduler
//! of a kernel's blocks. This crate knows neither the compiler nor Python.

/// Defines a module's `address_of`, which finds the listed entry points by name. Each must have the types
/// that `oxjit-abi` declares for it.
#[macro_export]
macro_rules! symbols {
    ($($function:ident),* $(,)?) => {
        pub(crate) fn address_of(name: &str) -> Option<usize> {
            match name {
                $(stringify!($function) => Some($crate::declared::$function($function)),)*
                _ => None,
            }
        }
    };
}

mod array;
mod block;
mod context;
mod coverage;
mod cpu;
mod cycles;
mod identity;
mod interrupt;
mod linux;
mod list;
mod mask;
mod memory;
mod pool;
mod prefetch;
mod probe;
mod races;
mod sampling;
mod shadows;
mod table;
mod text;

pub use array::ArrayFields;
pub use context::Context;
pub use coverage::{MAX_MARKS, set_coverage_listener, take_covered};
pub use cpu::{Vectors, with_widest_vectors};
pub use cycles::{Sharer, Tracked, collect_cycles, track, with_own_cycles};
pub use interrupt::{set_interrupt_check, should_stop};
pub use list::{List, oxjit_object_new};
pub use memory::{
    Destructor, Object, Statistics, oxjit_allocate, oxjit_hold, oxjit_release, oxjit_release_slots, oxjit_retain,
    statistics,
};
pub use oxjit_abi::routines::address as declared;
pub use pool::{
    Body, ThreadCountError, ask_for_host_lock, max_threads, oxjit_get_num_threads, oxjit_get_thread_id, oxjit_parallel,
    oxjit_set_num_threads, parallel, set_host_lock, set_max_threads, set_thread_count, thread_count, thread_id,
    with_jobs_unlocked,
};
pub use races::take_race;
pub use sampling::{SAMPLES_TAKEN, charged_to_caller, set_sample_listener};

/// The address of the `oxjit_*` entry point with this name.
pub fn symbol_address(name: &str) -> Option<usize> {
    const MODULES: &[fn(&str) -> Option<usize>] = &[
        array::address_of,
        block::address_of,
        coverage::address_of,
        cycles::address_of,
        identity::address_of,
        prefetch::address_of,
        shadows::address_of,
        interrupt::address_of,
        list::address_of,
        mask::address_of,
        memory::address_of,
        pool::address_of,
        table::address_of,
        text::address_of,
        probe::address_of,
    ];
    MODULES.iter().chain(&races::MODULES).find_map(|address_of| address_of(name))
}

/// Keeps a value on cache lines of its own, so that writes to its neighbours do not slow its readers.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

impl<T> std::ops::Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
