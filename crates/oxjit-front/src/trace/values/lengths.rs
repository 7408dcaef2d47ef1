//! The length that a list is expected to have, so that one such as `[n, 2]` can become a tuple, and so a shape.
//!
//! Changes are followed in the order of the trace, which can miss one made through another name or on one path only.
//! So an expectation is used for nothing else, and is checked at run time.

use crate::trace::{Traced, Tracer};
use crate::value::{List, Val};
use oxjit_ir::{Binary, Compare, Piece, Site, Value};
use rustc_hash::FxHashMap;

/// No array has more dimensions.
const LONGEST: i64 = 64;

#[derive(Default)]
pub struct Lengths {
    /// By a list's object: its length, and how many loops it was made in.
    of_lists: FxHashMap<Value, (i64, usize)>,
    /// By the value that a length was read into.
    of_reads: FxHashMap<Value, i64>,
}

impl Tracer<'_> {
    pub fn expect_empty(&mut self, object: Value) {
        self.unit.lengths.of_lists.insert(object, (0, self.unit.open_loops));
    }

    pub fn note_length_read(&mut self, list: &List, read: Value) {
        let lengths = &mut self.unit.lengths;
        match lengths.of_lists.get(&list.object) {
            Some(&(length, _)) => lengths.of_reads.insert(read, length),
            None => lengths.of_reads.remove(&read),
        };
    }

    /// Notes that a list's length becomes `amount`, or if `is_added` grows by it.
    pub fn note_length(&mut self, list: &List, amount: Value, is_added: bool) {
        if let Some((old, loops)) = self.unit.lengths.of_lists.remove(&list.object)
            && loops == self.unit.open_loops
            && let Some(new) = self.expected(amount).map(|amount| amount.wrapping_add(if is_added { old } else { 0 }))
            && (0..=LONGEST).contains(&new)
        {
            self.unit.lengths.of_lists.insert(list.object, (new, loops));
        }
    }

    fn expected(&self, value: Value) -> Option<i64> {
        let known = self.b.func.as_int(value).or_else(|| self.unit.lengths.of_reads.get(&value).copied());
        known.or_else(|| match self.b.func.as_binary(value)? {
            (Binary::Add, a, b) => self.expected(a)?.checked_add(self.expected(b)?),
            (Binary::Sub, a, b) => self.expected(a)?.checked_sub(self.expected(b)?),
            (Binary::Mul, a, b) => self.expected(a)?.checked_mul(self.expected(b)?),
            _ => None,
        })
    }

    /// The items of a list whose length is expected.
    pub fn expected_items(&mut self, val: &Val) -> Traced<Option<Vec<Val>>> {
        let Val::List(list) = val else { return Ok(None) };
        let Some(&(count, _)) = self.unit.lengths.of_lists.get(&list.object) else { return Ok(None) };
        let length = self.list_length(list);
        let holds = self.b.compare_int(Compare::Eq, length, count);
        let start = format!("a list that is used as a shape or a tuple must have one length: {count} here, not ");
        self.b.check(holds, Site::new("ValueError", [Piece::text(start), Piece::Int]), &[length]);
        self.first_items(val, count as usize).map(Some)
    }
}
