//! Where the functions of a loaded object are.

use crate::ENTRY;
use object::{Object, ObjectSymbol};
use oxjit_ir::{FuncId, Module};
use std::ops::Range;

/// The addresses of each function that LLVM kept of the module, given that of the entry.
pub fn loaded_functions(module: &Module, object: &[u8], entry: usize) -> Vec<(FuncId, Range<usize>)> {
    let Ok(file) = object::File::parse(object) else { return Vec::new() };
    let Some(anchor) = file.symbol_by_name(ENTRY) else { return Vec::new() };
    let place = |id: FuncId| {
        let symbol = file.symbol_by_name(crate::emit::symbol(id).trim_start_matches('@'))?;
        let start = entry.wrapping_add_signed(symbol.address() as isize - anchor.address() as isize);
        (symbol.section() == anchor.section()).then_some((id, start..start + symbol.size() as usize))
    };
    module.funcs.keys().filter_map(place).collect()
}
