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

impl Builder {
    /// Makes an operation that may raise as a branch, if there is a catcher.
    pub(super) fn catch(&mut self, kind: &OpKind, args: &[Value]) -> Option<Values> {
        let Catcher { label, ticket } = self.catcher?;
        let (site, passes, shown, results) = match kind {
            OpKind::Check(site) => (site, args[0], &args[1..], Values::new()),
            &OpKind::Index { wraps, check: Some(ref site) } => {
                let position = self.value(OpKind::Index { wraps, check: None }, args, Ty::I64);
                (site, self.compare(Compare::ULt, position, args[1]), args, smallvec![position])
            }
            _ => return None,
        };
        if !self.is_ended() {
            let (fails, mut values): (_, Values) = (self.not(passes), smallvec![ticket]);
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
