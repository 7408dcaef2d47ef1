//! Decides what a `prange` needs in order to run on threads, or why it cannot.

use super::inspection::Inspection;
use super::partials::Combination;
use super::race::Race;
use crate::analysis::*;
use oxjit_ir::*;

/// A place's separations are bits of a word.
const MAX_PLACES: usize = 64;

/// What stands between a loop and its threads.
#[derive(Default)]
pub struct Verdict<'a> {
    pub assumptions: Vec<Assumption>,
    pub separations: Vec<Separation>,
    pub inspections: Vec<Inspection<'a>>,
    /// Each with a test that shows, if it passes, that no copies are needed.
    pub accumulations: Vec<(Accumulation, Option<Inspection<'a>>)>,
    /// Arrays or objects that are reached in ways that no test before the loop can follow, each with one that the
    /// loop stores to. They are compared as they are reached.
    pub watches: Vec<(&'a Access, &'a Access)>,
    /// Stores to places that the data choose.
    pub on_trust: Vec<&'a Access>,
    pub draws: bool,
    /// Whether iterations share what belongs to their thread, and so must not be interleaved on it.
    pub uses_thread_id: bool,
    /// The stores that a failed test would be about.
    pub tested: Vec<&'a Access>,
}

/// A place, and the places that it must not overlap.
pub struct Separation {
    pub place: Place,
    /// A bit for each of those, by its position in the list. Its own means that it must not overlap itself.
    pub apart_from: u64,
    /// Those of them that it must not even be the very same as.
    pub distinct_from: u64,
}

pub struct Judge<'a> {
    pub func: &'a Func,
    pub ranges: &'a Ranges<'a>,
    pub provenance: &'a Provenance<'a>,
    pub summaries: &'a Summaries,
    pub iteration: &'a Iteration<'a>,
    pub accesses: &'a [Access],
    pub races: Races,
}

impl Verdict<'_> {
    pub fn needs_nothing(&self) -> bool {
        let has_tests = !(self.assumptions.is_empty() && self.separations.is_empty() && self.inspections.is_empty());
        !has_tests && self.accumulations.is_empty() && self.watches.is_empty() && !self.draws && !self.uses_thread_id
    }

    fn assume(&mut self, assumptions: Vec<Assumption>) {
        for assumption in assumptions {
            if !self.assumptions.contains(&assumption) {
                self.assumptions.push(assumption);
            }
        }
    }

    fn position(&mut self, place: &Place) -> usize {
        self.separations.iter().position(|known| known.place == *place).unwrap_or_else(|| {
            self.separations.push(Separation { place: place.clone(), apart_from: 0, distinct_from: 0 });
            self.separations.len() - 1
        })
    }

    fn separate(&mut self, written: &Place, other: &Place, may_coincide: bool) -> Option<()> {
        let written = self.position(written);
        let other = self.position(other);
        if written.max(other) >= MAX_PLACES {
            return None;
        }
        let bit = 1 << other;
        self.separations[written].apart_from |= bit;
        self.separations[written].distinct_from |= if may_coincide { 0 } else { bit };
        Some(())
    }
}

impl<'a> Judge<'a> {
    pub fn decide(&self) -> Result<Verdict<'a>, Race<'a>> {
        let func = self.func;
        let op = self.iteration.op;
        if func.escapes(op.body()) {
            return Err(Race::Leaves);
        }
        Combination::of(func, op).map_err(Race::Carried)?;
        let draws = func.any_op(op.body(), |op| self.summaries.draws(op));
        let mut verdict = Verdict { draws, ..Verdict::default() };
        let writes: Vec<_> = self.accesses.iter().filter(|access| access.is_write).collect();
        if let Some(&write) = writes.iter().find(|write| self.place(write).is_none() && !self.is_excused(write)) {
            return Err(if write.referent == Referent::Anything { Race::Calls } else { Race::Unknown(write) });
        }
        for (at, &write) in writes.iter().enumerate() {
            let is_first = !writes[..at].iter().any(|earlier| are_in_one_group(earlier, write));
            if is_first && self.place(write).is_some() {
                self.within_place(write, &mut verdict)?;
            }
        }
        for &write in &writes {
            self.accesses.iter().try_for_each(|other| self.across_places(write, other, &mut verdict))?;
        }
        Ok(verdict)
    }

    /// Whether the user has allowed a race on it, and no more than numbers are at stake.
    fn is_excused(&self, write: &Access) -> bool {
        self.races == Races::Allowed && (write.referent == Referent::Anything || self.is_of_numbers(write))
    }

    fn is_of_numbers(&self, write: &Access) -> bool {
        match write.part {
            Part::Elements => self.func.ty(write.via).as_array().is_some(),
            Part::Items => self.func.ops[write.op].kind == OpKind::Write,
            Part::Header | Part::Generator => false,
        }
    }

    /// None also if its path goes through a reference that the loop may point at something shared.
    fn place(&self, access: &'a Access) -> Option<&'a Place> {
        let place = access.place()?;
        let redirects = |write: &Access| {
            let op = &self.func.ops[write.op];
            let Some(list) = write.place().filter(|_| op.calls(&routines::REPLACE)) else { return false };
            let step = place
                .path
                .get(list.path.len())
                .filter(|_| place.root == list.root && place.path.starts_with(&list.path));
            let is_same_word = match (step, write.subscripts.last()) {
                (Some(Step::Member(offset)), Some(Subscript::Bytes(other, _))) => offset == other,
                (step, _) => step.is_some(),
            };
            let is_shared = |origin| !matches!(origin, Origin::Made(made) if self.func.ops[made].parent >= self.iteration.op.body());
            let [_, object] = op.replacement();
            is_same_word && self.provenance.reach(self.provenance.origins(object)).into_iter().any(is_shared)
        };
        (place.path.is_empty() || !self.accesses.iter().any(redirects)).then_some(place)
    }

    fn dependence(&self, pair: [&Access; 2]) -> Dependence {
        dependence(self.ranges, self.iteration, pair, self.func.indices(self.iteration.op))
    }

    /// Settles the accesses of the place and part that this store is to.
    fn within_place(&self, first: &'a Access, verdict: &mut Verdict<'a>) -> Result<(), Race<'a>> {
        let group: Vec<_> = self.accesses.iter().filter(|access| are_in_one_group(first, access)).collect();
        let is_excused = group.iter().all(|access| !access.is_write || self.is_excused(access));
        let distinct = self.distinct(&group);
        let mut assumptions = Vec::new();
        let mut colliding = Vec::new();
        for (at, &one) in distinct.iter().enumerate() {
            for &other in distinct[at..].iter().filter(|other| one.is_write || other.is_write) {
                let pair = if one.is_write { [one, other] } else { [other, one] };
                let found = self.dependence(pair);
                if !found.is_carried_at(0) {
                    assumptions.extend(found.assumptions);
                } else if self.are_by_thread(pair) {
                    verdict.uses_thread_id = true;
                } else {
                    colliding.push((pair, found.distances[0]));
                }
            }
        }
        let Some(&(pair, _)) = colliding.first() else {
            return if is_excused { Ok(()) } else { self.rely_on(first, assumptions, verdict) };
        };
        let pairs: Vec<_> = colliding.iter().map(|each| each.0).collect();
        let certain = colliding.iter().find(|each| each.1.is_some());
        let inspection = if certain.is_none() { Inspection::plan(self.iteration, &pairs) } else { None };
        let is_invariant = self.iteration.variation(first.via) == Variation::Invariant;
        if let Some(found) = accumulation(self.iteration, &group).filter(|_| is_invariant) {
            // The test serves for the whole array only if it covers every access.
            let all: Vec<_> = distinct
                .iter()
                .flat_map(|&one| distinct.iter().map(move |&other| [one, other]))
                .filter(|pair| pair[0].is_write)
                .collect();
            let inspection = inspection.and_then(|_| Inspection::plan(self.iteration, &all));
            verdict.accumulations.push((found, inspection.filter(|test| test.is_cheap(self.iteration))));
            return if is_excused { Ok(()) } else { self.rely_on(first, Vec::new(), verdict) };
        }
        if is_excused {
            return Ok(());
        }
        let only_stores = group.iter().all(|access| self.only_stores(access));
        let is_chosen = |access: &&Access| access.subscripts.iter().any(|&each| self.iteration.is_chosen_by_data(each));
        let is_trusted = only_stores && pairs.iter().all(|pair| pair.iter().any(is_chosen));
        match inspection {
            _ if only_stores && self.store_one_value(&group) => {}
            Some(test) if !is_trusted || (test.is_exact(self.iteration) && self.races != Races::Reported) => {
                verdict.inspections.push(test);
                verdict.tested.push(first);
            }
            _ if is_trusted => verdict.on_trust.extend(&group),
            _ => {
                return Err(
                    certain.map_or(Race::Collision(pair, None), |certain| Race::Collision(certain.0, certain.1))
                );
            }
        }
        self.rely_on(first, assumptions, verdict)
    }

    /// Subscripts tell elements apart only in a place that does not overlap itself.
    fn rely_on(
        &self,
        write: &'a Access,
        assumptions: Vec<Assumption>,
        verdict: &mut Verdict<'a>,
    ) -> Result<(), Race<'a>> {
        let place = write.place().ok_or(Race::Unknown(write))?;
        let may_overlap = place.is_many() || matches!(place.leaf, Leaf::Array { ty, .. } if ty.layout == Layout::Any);
        if may_overlap {
            verdict.separate(place, place, false).ok_or(Race::Unknown(write))?;
        }
        if may_overlap || !assumptions.is_empty() {
            verdict.tested.push(write);
        }
        verdict.assume(assumptions);
        Ok(())
    }

    /// Of accesses that are alike and in one region, the first, at which least is known.
    fn distinct(&self, group: &[&'a Access]) -> Vec<&'a Access> {
        let key = |access: &Access| {
            let subscripts: Vec<_> =
                access.subscripts.iter().map(|each| each.map(|v| self.iteration.canonical(v))).collect();
            (subscripts, access.is_write, self.func.ops[access.op].parent)
        };
        let mut seen = Vec::new();
        let mut is_new = |access: &&Access| {
            let key = key(access);
            let is_new = !seen.contains(&key);
            if is_new {
                seen.push(key);
            }
            is_new
        };
        group.iter().copied().filter(&mut is_new).collect()
    }

    /// The index that a position was checked from.
    fn unchecked(&self, position: Value) -> Value {
        let index = self.func.def_op(position).filter(|op| matches!(op.kind, OpKind::Index { .. }));
        self.iteration.canonical(index.map_or(position, Op::position))
    }

    /// Whether some subscript of both is the number of the thread.
    fn are_by_thread(&self, [one, other]: [&Access; 2]) -> bool {
        let is_thread = |subscript: &Subscript| {
            let Subscript::At(mut position) = *subscript else { return false };
            if let Some((Binary::Mul, item, size)) = self.func.as_binary(position) {
                position = if self.func.as_int(size).is_some_and(|size| (1..1 << 20).contains(&size)) {
                    item
                } else {
                    position
                };
            }
            let asked = self.func.def_op(self.unchecked(position)).filter(|op| op.calls(&routines::GET_THREAD_ID));
            asked.is_some_and(|op| self.iteration.variation(op.result()) == Variation::Varying)
        };
        one.subscripts.iter().zip(&other.subscripts).any(|(x, y)| is_thread(x) && is_thread(y))
    }

    fn only_stores(&self, access: &Access) -> bool {
        matches!(self.func.ops[access.op].kind, OpKind::Store | OpKind::Fill { .. } | OpKind::Write)
            && self.is_of_numbers(access)
    }

    /// Then their order does not matter.
    fn store_one_value(&self, group: &[&Access]) -> bool {
        let stored = |access: &&Access| -> Option<Values> {
            let op = &self.func.ops[access.op];
            let parts: Values = match op.kind {
                OpKind::Store if op.array() == access.via => self.func.stored_parts(op).into(),
                _ => [op.written()?][..].into(),
            };
            parts.iter().all(|&part| self.iteration.variation(part) == Variation::Invariant).then_some(parts)
        };
        stored(&group[0]).is_some_and(|first| group.iter().all(|access| stored(access).as_ref() == Some(&first)))
    }

    /// Settles a store against an access of another place.
    fn across_places(&self, write: &'a Access, other: &'a Access, verdict: &mut Verdict<'a>) -> Result<(), Race<'a>> {
        let is_anywhere = matches!(other.referent, Referent::Region | Referent::Anything);
        let are_other_members = write.part == Part::Items
            && matches!((write.subscripts.last(), other.subscripts.last()),
                (Some(Subscript::Bytes(x, _)), Some(Subscript::Bytes(y, _))) if x != y);
        if self.is_excused(write)
            || !(is_anywhere || write.part == other.part)
            || are_other_members
            || !self.provenance.may_meet(&write.origins, &other.origins)
        {
            return Ok(());
        }
        let written = write.place().ok_or(Race::Unknown(write))?;
        let is_fixed = self.iteration.variation(write.via) == Variation::Invariant;
        // A table may be far larger than the part of it that the loop looks at.
        let is_looked_up = |place: &Place| {
            let steps = place.path.iter().filter(|step| matches!(step, Step::Item(_))).count();
            other.subscripts[..steps]
                .iter()
                .flat_map(|each| each.values())
                .any(|item| self.iteration.is_from_table(item))
        };
        match self.place(other) {
            Some(place) if place == written => Ok(()),
            Some(place)
                if other.is_write || !is_fixed || self.iteration.relies_on(other.op) || !is_looked_up(place) =>
            {
                verdict.tested.push(write);
                let may_coincide = self.may_coincide([write, other], [written, place], verdict);
                verdict.separate(written, place, may_coincide).ok_or(Race::Unknown(write))
            }
            _ if is_fixed && !is_anywhere && !other.is_write => {
                verdict.watches.push((other, write));
                Ok(())
            }
            _ => Err(Race::Reaches(write)),
        }
    }

    /// Whether the loop would be right if two places were one, as when an argument is also the output.
    fn may_coincide(&self, pair: [&'a Access; 2], places: [&Place; 2], verdict: &Verdict) -> bool {
        let is_special = |access: &Access| {
            verdict.accumulations.iter().any(|each| each.0.ops.contains(&access.op))
                || verdict.on_trust.iter().any(|trusted| trusted.op == access.op)
                || self.iteration.relies_on(access.op)
                || (access.is_write && !self.is_of_numbers(access))
        };
        let are_alike =
            pair[0].subscripts.len() == pair[1].subscripts.len() && !places.iter().any(|place| place.is_many());
        if !are_alike || pair.into_iter().any(is_special) {
            return false;
        }
        let unchecked = |subscript: &Subscript| subscript.map(|value| self.unchecked(value));
        // Then it is as safe beside any store as this store is.
        let is_own_element = pair[0].subscripts.iter().map(unchecked).eq(pair[1].subscripts.iter().map(unchecked))
            && !pair[0].subscripts.contains(&Subscript::Any)
            && self.func.ops[pair[0].op].parent == self.func.ops[pair[1].op].parent;
        let found = self.dependence(pair);
        let is_proved =
            !found.is_carried_at(0) && found.assumptions.iter().all(|each| verdict.assumptions.contains(each));
        let is_inspected = verdict.inspections.iter().any(|test| test.covers(pair[0]));
        is_proved || (is_own_element && is_inspected)
    }
}

fn are_in_one_group(one: &Access, other: &Access) -> bool {
    one.place().is_some() && one.referent == other.referent && one.part == other.part
}
