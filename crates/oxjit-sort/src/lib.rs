//! Sorting, selection and searching for the library, in NumPy's order: NaN comes last.
//!
//! Elements become unsigned integers of the same order, so sorting and selection are compiled once for each width: in
//! vectors on x86-64, and otherwise from the standard library.
//! An entry point takes a dtype as NumPy's kind character and the size of an item.

mod argsort;
mod element;
mod lane;
mod median;
mod quantile;
mod scratch;
mod search;
mod select;
#[cfg(target_arch = "x86_64")]
mod simd;
mod sort;

/// The address of the entry point with this name.
pub fn symbol_address(name: &str) -> Option<usize> {
    const MODULES: &[fn(&str) -> Option<usize>] =
        &[argsort::address_of, median::address_of, quantile::address_of, search::address_of, sort::address_of];
    MODULES.iter().find_map(|address_of| address_of(name))
}
