//! From a call to the code for its arguments' types, which is compiled if there is none.
//!
//! A call comes in through `vectorcall` to `dispatcher`, which binds it to the `parameters` and finds an `entry`. That
//! runs a `compiled` version, or starts a `generator`. For new types the dispatcher asks Python, which calls `compile`.

pub mod addresses;
pub mod compile;
pub mod compiled;
pub mod cycles;
pub mod dispatcher;
pub mod entry;
pub mod export;
pub mod foreign;
pub mod generator;
pub mod inspect;
pub mod parameters;
mod published;
pub mod stages;
pub mod vectorcall;
