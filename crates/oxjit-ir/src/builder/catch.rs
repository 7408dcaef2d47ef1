//! Checks that jump to a handler instead of raising.

use super::Builder;
use crate::*;
use smallvec::smallvec;

/// Where failed checks go. Each jumps to `label` with the ticket, its number in [`Builder::caught`], and the bits
/// of its site's values.
#[derive(Clone, Copy)]
pub struct Catcher {
    pub label: RegionId,
    pub ticket: Value,
}

/// Fewer bytes than this are taken to be available.
const LARGE_ARRAY: i64 = 1 << 28;

impl Builder {
    /// Makes an operation that may raise as a branch, if there is a catcher.
    pub(super) fn catch(&mut self, kind: &OpKind, args: &[Value], results: &[Ty]) -> Option<Values> {
        let Catcher { label, ticket } = self.catcher?;
        let (site, passes, shown, results) = match (kind, args) {
            (OpKind::Check(site), &[condition, ref shown @ ..]) => (site, condition, shown, Values::new()),
            (&OpKind::Index { wraps, check: Some(ref site) }, &[_, extent]) => {
                let position = self.value(OpKind::Index { wraps, check: None }, args, Ty::I64);
                (site, self.compare(Compare::ULt, position, extent), args, smallvec![position])
            }
            (OpKind::Alloc { .. }, extents) => {
                self.check_memory(extents, results[0].as_array()?);
                return None;
            }
            _ => return None,
        };
        if !self.is_ended() {
            let fails = self.not(passes);
            let mut values: Values = smallvec![ticket];
            values.push(self.int(self.caught.len() as i64));
            self.caught.push((site.clone(), self.span));
            // Even a certain failure gets a branch, because the caller goes on building.
            self.open_if();
            values.extend(shown.iter().map(|&value| self.cast(Cast::Bits, value, Lane::I64)));
            self.jump(label, &values);
            self.close_if(fails);
        }
        Some(results)
    }

    /// Allocation itself fails too late to be caught, so a large one is tried first.
    pub(super) fn check_memory(&mut self, extents: &[Value], ty: ArrayTy) {
        let bytes = self.array_bytes(extents, ty);
        let is_small = self.compare_int(Compare::ULt, bytes, LARGE_ARRAY);
        let is_large = self.not(is_small);
        self.only_if(is_large, &[], |b| {
            let answer = b.call(&routines::HAS_MEMORY, &[bytes])[0];
            let has_memory = b.compare_int(Compare::Ne, answer, 0);
            b.check(has_memory, Site::plain("MemoryError", "there is not enough memory for this array"), &[]);
            Values::new()
        });
    }

    /// Before a recursive call, whose own check of the stack could not be caught.
    pub fn check_stack(&mut self) {
        let answer = self.call(&routines::HAS_STACK, &[])[0];
        let has_stack = self.compare_int(Compare::Ne, answer, 0);
        self.check(has_stack, Site::plain("RecursionError", "maximum recursion depth exceeded"), &[]);
    }

    /// Closes what was to be a `Map` as a loop that stores each element, because only that can be jumped out of.
    pub(super) fn close_map_as_loop(&mut self, extents: &[Value], ty: ArrayTy) -> Value {
        let body = self.leave();
        let array = self.value(OpKind::Alloc { zeroed: false }, extents, Ty::Array(ty));
        let index = self.func.regions[body].params.clone();
        for end in self.jumps_to(body) {
            let element = Values::from(self.jump_values(end));
            self.resume(end);
            self.store(array, &index, &element);
            self.rejoin(body, Values::new());
        }
        self.reopen(body);
        self.close_for(Schedule::Ordered, extents, &[]);
        array
    }
}
