//! Brings together the states of paths that meet, and splits a path on what a union holds.

use crate::trace::{State, Stop, Traced, Tracer};
use crate::value::Val;
use crate::{Static, Type};
use oxjit_ir::{Builder, Compare, Fault, RegionId, Site, Values};

impl State {
    pub fn slots(&self) -> impl Iterator<Item = &Val> {
        self.locals.iter().chain(&self.stack).chain(&self.cells)
    }

    pub fn slots_mut(&mut self) -> impl Iterator<Item = &mut Val> {
        self.locals.iter_mut().chain(&mut self.stack).chain(&mut self.cells)
    }

    /// Takes new values for the slots that have a type.
    pub fn load(&mut self, types: &[Option<Type>], leaves: Values) {
        let mut leaves = leaves.into_iter();
        for (slot, ty) in self.slots_mut().zip(types) {
            let Some(ty) = ty else { continue };
            *slot = Val::from_leaves(ty, &mut leaves).with_origins_of(slot);
        }
    }
}

/// The jumps to one label, each with its state.
pub type Arrivals = Vec<(RegionId, State)>;

type Join = fn(&Type, &Type) -> Type;

impl Tracer<'_> {
    /// Jumps with the current state. Its values are filled in once every path to the label is known.
    pub fn depart(&mut self, label: RegionId) {
        let ticket = self.b.int(self.departures.len() as i64);
        self.departures.push(std::mem::take(&mut self.state));
        self.b.jump(label, &[ticket]);
    }

    /// Jumps with one value and the cells.
    pub fn depart_with(&mut self, label: RegionId, val: Val) {
        (self.state.locals, self.state.stack) = (Vec::new(), vec![val]);
        self.depart(label);
    }

    pub fn arrivals(&mut self, label: RegionId) -> Arrivals {
        let regions = self.b.jumps_to(label);
        let mut state_of = |region| {
            let values = Values::from(self.b.jump_values(region));
            let departure = &mut self.departures[self.b.func.as_int(values[0]).unwrap_or(0) as usize];
            let [_, check, ref shown @ ..] = values[..] else { return (region, std::mem::take(departure)) };
            // The checks of one instruction share a ticket.
            let mut state = departure.clone();
            state.stack.push(self.caught(check, shown));
            (region, state)
        };
        regions.into_iter().map(&mut state_of).collect()
    }

    /// The leaves of the slots that have a type, converted to it.
    pub fn pack(&mut self, state: &State, types: &[Option<Type>]) -> Traced<Values> {
        let mut leaves = Values::new();
        for (val, ty) in state.slots().zip(types) {
            if let Some(ty) = ty {
                self.widen(val, ty)?.push_leaves(&mut leaves);
            }
        }
        Ok(leaves)
    }

    /// Gives each jump its values.
    pub fn settle(&mut self, label: RegionId, arrivals: &Arrivals, types: &[Option<Type>]) -> Traced<()> {
        for (region, state) in arrivals {
            self.b.resume(*region);
            let leaves = self.pack(state, types)?;
            self.b.rejoin(label, leaves);
        }
        Ok(())
    }

    /// Closes the current scope and takes on the join of the states that jumped to it; false if none did.
    pub fn arrive(&mut self) -> Traced<bool> {
        self.arrive_by(Type::join)
    }

    fn arrive_by(&mut self, join: Join) -> Traced<bool> {
        let label = self.b.leave();
        let mut arrivals = self.arrivals(label);
        let cells = arrivals.iter().map(|arrival| arrival.1.cells.len()).max().unwrap_or(0);
        arrivals.iter_mut().for_each(|arrival| arrival.1.cells.resize(cells, Val::Unbound));
        let types = self.joined_types(&arrivals, join);
        self.settle(label, &arrivals, &types)?;
        let (Some(leaves), Some((_, state))) = (self.b.close_left_scope(label), arrivals.into_iter().next()) else {
            return Ok(false);
        };
        self.state = state;
        self.state.load(&types, leaves);
        Ok(true)
    }

    /// None for a slot that every path leaves with one value, made before they parted.
    fn joined_types(&self, arrivals: &Arrivals, join: Join) -> Vec<Option<Type>> {
        let Some(((_, first), others)) = arrivals.split_first() else { return Vec::new() };
        let is_local = |val: &Val| val.leaves().iter().any(|&leaf| !self.b.is_visible(leaf));
        let mut types: Vec<_> = first.slots().map(|val| is_local(val).then(|| val.ty())).collect();
        for (_, state) in others {
            for ((ty, first), val) in types.iter_mut().zip(first.slots()).zip(state.slots()) {
                if val != first {
                    *ty = Some(join(&ty.take().unwrap_or_else(|| first.ty()), &val.ty()));
                }
            }
        }
        types
    }

    /// Traces paths that each end in [`Tracer::depart_with`] to the label, and gives their joined value.
    pub fn gather(&mut self, paths: impl FnOnce(&mut Self, RegionId) -> Traced<()>) -> Traced {
        self.gather_by(Type::join, paths)
    }

    fn gather_by(&mut self, join: Join, paths: impl FnOnce(&mut Self, RegionId) -> Traced<()>) -> Traced {
        let locals = std::mem::take(&mut self.state.locals);
        let stack = std::mem::take(&mut self.state.stack);
        let label = self.b.open_scope();
        let arrived = paths(self, label).and_then(|()| self.arrive_by(join));
        let val = self.state.stack.pop();
        (self.state.locals, self.state.stack) = (locals, stack);
        val.filter(|_| matches!(arrived, Ok(true))).ok_or(arrived.err().unwrap_or(Stop::Diverges))
    }

    /// Runs something whose errors are to be handled by the caller, even inside a loop.
    pub fn attempt<T>(&mut self, trace: impl FnOnce(&mut Self) -> Traced<T>) -> Traced<T> {
        let mark = self.b.mark();
        let state = self.state.clone();
        let loops = std::mem::take(&mut self.unit.open_loops);
        let deferred = self.unit.deferred.take();
        let outcome = trace(self);
        (self.unit.open_loops, self.unit.deferred) = (loops, deferred);
        if let Err(Stop::Error(_)) = outcome {
            self.b.abandon(mark);
            self.state = state;
        }
        outcome
    }

    /// Applies an operation to operands that are not unions, branching on any that are. A variant that it cannot
    /// take raises `TypeError` if it turns up; it is a compile error only if no variant fits.
    pub fn split(&mut self, vals: &[Val], apply: &mut dyn FnMut(&mut Self, &[Val]) -> Traced) -> Traced {
        let union = vals.iter().enumerate().find_map(|(at, val)| match val {
            Val::Union(tag, variants) => Some((at, *tag, variants)),
            _ => None,
        });
        let Some((at, tag, variants)) = union else { return apply(self, vals) };
        let mut vals = vals.to_vec();
        let cells = self.state.cells.clone();
        let span = self.b.span;
        // Numbers that were told apart stay so, as do the items of unlike lists.
        let has_lists = variants.iter().filter(|variant| matches!(variant, Val::List(_))).count() > 1;
        let join = if has_lists || vals[at].ty().has_numbers_apart() { Type::join_apart } else { Type::join };
        self.gather_by(join, |tracer, label| {
            let mut errors = Vec::new();
            for (index, variant) in variants.iter().enumerate() {
                (vals[at], tracer.state.cells, tracer.b.span) = (variant.clone(), cells.clone(), span);
                let holds = tracer.b.compare_int(Compare::Eq, tag, index as i64);
                let is_last = index + 1 == variants.len();
                if !is_last {
                    tracer.b.open_if();
                }
                match tracer.attempt(|tracer| tracer.split(&vals, apply)) {
                    Ok(val) => tracer.depart_with(label, val),
                    Err(Stop::Error(error)) if matches!(error.fault, Fault::TypeMismatch(_)) => {
                        tracer.b.raise(Site::plain("TypeError", error.message.clone()), &[]);
                        errors.push((*variant == Val::Static(Static::None), error));
                    }
                    Err(Stop::Diverges) => {}
                    Err(stop) => return Err(stop),
                }
                if !is_last {
                    tracer.b.close_if(holds);
                }
            }
            let all_failed = errors.len() == variants.len();
            errors
                .into_iter()
                .min_by_key(|error| error.0)
                .filter(|_| all_failed)
                .map_or(Ok(()), |error| Err(error.1.into()))
        })
    }
}

/// A union without one of its variants, which it is known not to hold.
pub fn without_variant(b: &mut Builder, tag: oxjit_ir::Value, variants: &[Val], gone: usize) -> Val {
    let mut rest = variants.to_vec();
    rest.remove(gone);
    if let [only] = &rest[..] {
        return only.clone();
    }
    let is_before = b.compare_int(Compare::SLt, tag, gone as i64);
    let lowered = b.binary_int(oxjit_ir::Binary::Sub, tag, 1);
    Val::Union(b.select(is_before, tag, lowered), rest.into())
}
