//! Precompiled routines that the library calls.

/// The address of the entry point with this name.
pub fn symbol_address(_name: &str) -> Option<usize> {
    None
}
