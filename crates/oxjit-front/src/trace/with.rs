//! `with`.

use super::{Traced, Tracer};
use crate::bytecode::unsupported;
use crate::value::Val;

impl Tracer<'_> {
    pub(super) fn enter(&mut self, _manager: &Val, _fillers: usize, _start: usize) -> Traced<bool> {
        let _ = self.program().withs.iter().map(|with: &crate::bytecode::With| (with.enter, &with.body));
        Err(unsupported("a `with` statement").into())
    }
}
