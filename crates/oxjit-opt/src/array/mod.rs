//! Passes over whole arrays, before they become addresses.

pub mod fuse;
pub mod inline;
pub mod materialise;
pub mod merge;
pub mod select_forms;
pub mod stack;
pub mod unwritten;
