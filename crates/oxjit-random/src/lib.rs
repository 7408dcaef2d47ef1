//! Random numbers for the library: the streams of NumPy's legacy generator, of its `Generator` and of CPython's
//! `random`.
//!
//! Each thread has a state for either module. The order of the arithmetic is part of a stream, as it decides the last
//! bit. The library checks parameters before it calls here.

/// Defines entry points that draw from one of the calling thread's states, and the module's `address_of`.
macro_rules! draws {
    ($stream:expr; $(fn $name:ident($state:ident $(, $parameter:ident: $type:ty)*) -> $result:ty $body:block)*) => {
        $(extern "C" fn $name($($parameter: $type),*) -> $result {
            $crate::state::with_state($stream, |$state| $body)
        })*
        oxjit_runtime::symbols!($($name),*);
    };
}

mod batches;
mod binomial;
mod bit_generator;
mod continuous;
mod discrete;
mod generator;
mod integers;
mod numpy;
mod python;
mod seeding;
mod state;
mod tasks;
mod twister;
mod ziggurat;

pub use generator::prepare_generators;

/// The address of the entry point with this name.
pub fn symbol_address(name: &str) -> Option<usize> {
    const MODULES: &[fn(&str) -> Option<usize>] = &[
        batches::address_of,
        binomial::address_of,
        generator::address_of,
        integers::address_of,
        numpy::address_of,
        python::address_of,
        state::address_of,
        tasks::address_of,
    ];
    MODULES.iter().find_map(|address_of| address_of(name))
}
