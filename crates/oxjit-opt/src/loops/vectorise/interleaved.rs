//! Accesses whose lanes are a few elements apart, or run backwards: the parts of complex numbers, the channels of an
//! image, `a[::2]` and `a[::-1]`. Whole vectors are moved, and shuffled in registers.
//!
//! A read covers the gaps between its lanes, which lie in the same memory, but nothing before its first lane or after
//! its last. A store covers no gap: either its neighbours fill them all, or a mask leaves them out.

use super::memory::Access;
use super::widen::{Deferred, Widener};
use crate::Target;
use crate::analysis::overlap::known_distance;
use oxjit_ir::*;

/// How many elements the second access is ahead of the first, if the two move together within one period.
pub fn place_beside(func: &Func, first: &Access, second: &Access) -> Option<i64> {
    let step =
        first.shuffled_step.filter(|_| (first.shuffled_step, first.bytes) == (second.shuffled_step, second.bytes))?;
    let distance = known_distance(func, [first, second].map(|access| &func.ops[access.op]))?;
    let elements = distance / first.bytes;
    (distance % first.bytes == 0 && elements.abs() < step && first.is_write == second.is_write).then_some(elements)
}

/// Whether stores under a mask are quick, for lanes of every size.
pub fn masks_stores(target: Target) -> bool {
    target.vector_bits >= 512
}

/// A vector whose each lane is the lane of the source that `from` names.
fn pick(b: &mut Builder, sources: &[Value], lanes: i64, from: impl Fn(i64) -> (usize, i64)) -> Value {
    sources.iter().enumerate().fold(sources[0], |so_far, (at, &source)| {
        let place = |lane: i64| if from(lane).0 == at { lanes + from(lane).1 } else { lane } as u8;
        b.value(OpKind::Shuffle((0..lanes).map(place).collect()), &[so_far, source], b.ty(so_far))
    })
}

impl Widener<'_> {
    /// The base of an access, and the offset of the element this many after its first lane's.
    fn beside(&mut self, access: &Access, elements: i64) -> [Value; 2] {
        let op = &self.copier.source.ops[access.op];
        let first = self.in_first_lane(op.offset());
        [self.get(op.base()), self.b.binary_int(Binary::Add, first, elements * access.bytes)]
    }

    pub(super) fn read_shuffled(&mut self, access: &Access, step: i64, lane: Lane) -> Value {
        let ty = Ty::Vector(lane, self.plan.lanes);
        let lanes = i64::from(self.plan.lanes);
        if step == -1 {
            let [base, last] = self.beside(access, 1 - lanes);
            let forwards = self.b.read(base, last, ty);
            return pick(self.b, &[forwards], lanes, |lane| (0, lanes - 1 - lane));
        }
        // Neighbours read the same vectors, which the builder then makes once.
        let places = || self.plan.accesses.iter().filter_map(|other| place_beside(self.copier.source, access, other));
        let first = places().min().unwrap_or(0);
        let last = places().max().unwrap_or(0).min(first + step - 1) + (lanes - 1) * step;
        let starts: Vec<_> = (0..step).map(|part| (first + part * lanes).min(last + 1 - lanes)).collect();
        let mut parts = Values::new();
        for &start in &starts {
            let [base, offset] = self.beside(access, start);
            parts.push(self.b.read(base, offset, ty));
        }
        pick(self.b, &parts, lanes, |lane| {
            let part = ((lane * step - first) / lanes) as usize;
            (part, lane * step - starts[part])
        })
    }

    /// Makes the first of these stores, with those after it that are its neighbours. Gives how many that is, which is
    /// none if they must be scattered.
    pub(super) fn write_shuffled(&mut self, stores: &[Deferred]) -> usize {
        let lanes = i64::from(self.plan.lanes);
        let lead = &stores[0];
        let Some(step) = lead.access.shuffled_step.filter(|_| lead.mask.is_full()) else { return 0 };
        if step == -1 {
            let [base, last] = self.beside(lead.access, 1 - lanes);
            let backwards = pick(self.b, &[lead.value], lanes, |lane| (0, lanes - 1 - lane));
            self.b.write(base, last, backwards);
            return 1;
        }
        let mut places = vec![0];
        for store in stores[1..].iter().take_while(|store| store.mask.is_full()) {
            let fits = |place: &i64| places.iter().all(|other| (1..step).contains(&(place - other).abs()));
            let is_alike = self.b.ty(store.value) == self.b.ty(lead.value);
            match place_beside(self.copier.source, lead.access, store.access).filter(fits) {
                Some(place) if is_alike => places.push(place),
                _ => break,
            }
        }
        let has_gaps = (places.len() as i64) < step;
        if has_gaps && !masks_stores(self.target) {
            return 0;
        }
        let first = places.iter().copied().min().unwrap_or(0);
        let values: Values = stores[..places.len()].iter().map(|store| store.value).collect();
        let flags = [0, 1].map(|bits| self.b.constant(Ty::Vector(Lane::Bool, self.plan.lanes), bits));
        for part in 0..step {
            let owner = |lane: i64| places.iter().position(|&place| place - first == (part * lanes + lane) % step);
            let mixed = pick(self.b, &values, lanes, |lane| (owner(lane).unwrap_or(0), (part * lanes + lane) / step));
            let mask = has_gaps.then(|| pick(self.b, &flags, lanes, |lane| (owner(lane).is_some().into(), lane)));
            let [base, offset] = self.beside(lead.access, first + part * lanes);
            let args: Values = [base, offset, mixed].into_iter().chain(mask).collect();
            self.b.op(OpKind::Write, &args, &[]);
        }
        places.len()
    }
}
