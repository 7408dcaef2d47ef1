//! Values and types, on their way between Python objects and the words of compiled code.
//!
//! Each line uses only what comes before it:
//!
//! 1. Plain data: `words`, `classes`, `ndarray`, `numbers`, `layout`, `owners`, `buffer`, `register`, `conversion`,
//!    `instances`.
//! 2. Types: `objects`, `type_codes`, `shared_list`, `value`, `typing`.
//! 3. Calls: `flatten` for arguments; `mirror`, `census` and `boxing` for results; `failure` for exceptions.
//! 4. What both sides can change: `lending`, `instance_mirrors`, `globals`, `list_methods`.

pub mod boxing;
pub mod buffer;
mod census;
pub mod classes;
pub mod conversion;
pub mod failure;
pub mod flatten;
pub mod globals;
mod instance_mirrors;
pub mod instances;
pub mod layout;
pub mod lending;
mod list_methods;
pub mod mirror;
pub mod ndarray;
pub mod numbers;
pub mod objects;
pub mod owners;
pub mod register;
pub mod shared_list;
pub mod type_codes;
mod typing;
pub mod value;
pub mod words;
