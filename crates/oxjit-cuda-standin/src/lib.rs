//! A stand-in for NVIDIA's `libcuda` that interprets PTX and refuses whatever the manuals leave undefined.
//! It exists for tests and is never shipped. README.md lists its settings and checks.

mod api;
mod driver;
mod error;
mod machine;
mod memory;
mod order;
mod ptx;
mod settings;
mod transfer;
