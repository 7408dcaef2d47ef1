//! What the two sweeps agree on: how control flow is numbered, and where each thing is recorded.

use super::checkpoint::{self, Checkpoint};
use super::rule::Custom;
use crate::analysis::{region_owners, use_counts};
use crate::derivative::{Activity, Rules};
use oxjit_ir::*;
use rustc_hash::FxHashMap;

/// Something that the forward sweep knows, and the backward sweep may need.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Value(Value),
    /// An extent or a stride.
    Field(Value, u8),
    /// Where an array's shadow starts in the arena, in bytes.
    Offset(Value),
    /// Where a copy of a residual array starts on the tape.
    Block(Value),
    /// The number of the region whose jump ended this one.
    Exit(RegionId),
    /// Where the columns of a flat loop start. For a linked one, its last frame, or -1.
    Frames(RegionId),
    /// The frame of the iteration before, or -1.
    Previous(RegionId),
    /// Of a checkpointed loop: the first iteration that is on the tape, and the latest snapshot.
    Segment(RegionId),
    Snapshot(RegionId),
    /// Where each of its segments starts.
    TapeStart(RegionId),
    ArenaStart(RegionId),
}

/// A frame holds what is recorded in one iteration of a loop, outside the loops within it. It is named by the loop's
/// body. The function's body has one too.
#[derive(Clone, Default, PartialEq)]
pub struct Layout {
    slots: FxHashMap<Key, u32>,
    sizes: FxHashMap<RegionId, u32>,
    /// What the reverse of each loop takes from outside it, which is fetched before it starts.
    pub invariants: FxHashMap<RegionId, Vec<Key>>,
}

pub struct Plan<'a> {
    pub func: &'a Func,
    pub activity: &'a Activity,
    pub custom: FxHashMap<OpId, Custom>,
    pub layout: Layout,
    pub is_offloaded: bool,
    /// By their bodies, the loops that can be checkpointed, and why others cannot.
    pub checkpoints: FxHashMap<RegionId, Checkpoint>,
    pub obstacles: FxHashMap<RegionId, &'static str>,
    /// How many operations of the function's body come before any branch.
    pub unbranched: usize,
    /// The loads and stores of `a[i] += x`, which together leave the element's adjoint as it is.
    pub accumulations: EntitySet<OpId>,
    owners: SecondaryMap<RegionId, Option<OpId>>,
    /// Regions are numbered in the order of their ends. So control got past an operation if the exit that it took has
    /// a higher number than the operation's region.
    pub exits: SecondaryMap<RegionId, i64>,
}

impl<'a> Plan<'a> {
    pub fn of(func: &'a Func, activity: &'a Activity, rules: &Rules, is_offloaded: bool) -> Plan<'a> {
        let (custom, layout, exits, checkpoints, obstacles) = Default::default();
        let (owners, accumulations) = (region_owners(func), accumulations(func));
        let branches = |id: &OpId| func.ops[*id].region.is_some_and(|body| func.escapes(body));
        let unbranched = func.regions[func.body].ops.iter().take_while(|id| !branches(id)).count();
        let mut plan = Plan {
            func,
            activity,
            custom,
            layout,
            is_offloaded,
            checkpoints,
            obstacles,
            unbranched,
            accumulations,
            owners,
            exits,
        };
        plan.number(func.body, &mut 0);
        func.walk(func.body, &mut |id, op| {
            if op.kind.is_loop() && plan.frame_around(op.parent) == func.body {
                match checkpoint::of(&plan, rules, id) {
                    Ok(checkpoint) => _ = plan.checkpoints.insert(op.body(), checkpoint),
                    Err(obstacle) => plan.obstacles.extend(obstacle.map(|obstacle| (op.body(), obstacle))),
                }
            }
        });
        plan
    }

    /// Whether a value is made before any branch, and so is still in scope in the backward sweep.
    pub fn is_held(&self, value: Value) -> bool {
        match self.func.def(value) {
            Def::Result(id) => self.func.regions[self.func.body].ops[..self.unbranched].contains(&id),
            other => other == Def::Param(self.func.body),
        }
    }

    pub fn is_checkpointed(&self, body: RegionId) -> bool {
        self.slot(Key::Snapshot(body)).is_some()
    }

    fn number(&mut self, region: RegionId, count: &mut i64) {
        for &id in &self.func.regions[region].ops {
            if let Some(body) = self.func.ops[id].region {
                self.number(body, count);
            }
        }
        *count += 1;
        self.exits[region] = *count;
    }

    pub fn owner(&self, region: RegionId) -> Option<&'a Op> {
        self.owners[region].map(|id| &self.func.ops[id])
    }

    /// A region, and then those around it.
    pub fn enclosing(&self, region: RegionId) -> impl Iterator<Item = RegionId> {
        std::iter::successors(Some(region), |&region| self.owner(region).map(|op| op.parent))
    }

    pub fn frame_around(&self, region: RegionId) -> RegionId {
        let is_loop = |&region: &RegionId| self.owner(region).is_some_and(|op| op.kind.is_loop());
        self.enclosing(region).find(is_loop).unwrap_or(self.func.body)
    }

    pub fn frame_of(&self, key: Key) -> RegionId {
        let home = match key {
            Key::Value(value) | Key::Field(value, _) | Key::Offset(value) | Key::Block(value) => self.func.home(value),
            Key::Exit(region) | Key::Previous(region) => Some(region),
            Key::Frames(body)
            | Key::Segment(body)
            | Key::Snapshot(body)
            | Key::TapeStart(body)
            | Key::ArenaStart(body) => self.owner(body).map(|op| op.parent),
        };
        self.frame_around(home.unwrap_or(self.func.body))
    }

    pub fn slot(&self, key: Key) -> Option<u32> {
        self.layout.slots.get(&key).copied()
    }

    pub fn size(&self, frame: RegionId) -> u32 {
        self.layout.sizes.get(&frame).copied().unwrap_or(0)
    }

    /// The first of a key's slots, which it is given if it has none.
    pub fn assign(&mut self, key: Key) -> u32 {
        let (frame, width) = (self.frame_of(key), self.cell(key).width());
        let Layout { slots, sizes, .. } = &mut self.layout;
        *slots.entry(key).or_insert_with(|| {
            let size = sizes.entry(frame).or_default();
            *size += width;
            *size - width
        })
    }

    pub fn cell(&self, key: Key) -> super::tape::Cell {
        let Key::Value(value) = key else { return super::tape::Cell { lane: Lane::I64, is_small: true } };
        let is_small = match self.func.def(value) {
            Def::Param(region) => self.owner(region).is_some_and(|op| self.func.indices(op).contains(&value)),
            _ => self.func.def_op(value).is_some_and(|op| matches!(op.kind, OpKind::Index { check: Some(_), .. })),
        };
        super::tape::Cell { lane: self.func.lane(value), is_small }
    }

    pub fn is_in_arena(&self, value: Value) -> bool {
        self.activity.is_active(value) && self.activity.memory.crosses_jumps(value)
    }

    /// The active arrays that an operation makes, rather than takes from others.
    pub fn roots(&self, op: &Op) -> impl Iterator<Item = Value> {
        let makes = matches!(op.kind, OpKind::Alloc { .. } | OpKind::Map { .. } | OpKind::Assemble | OpKind::Call(_));
        let is_root = move |&value: &Value| makes && self.func.ty(value).as_array().is_some();
        op.results.iter().copied().filter(is_root).filter(|&root| self.activity.is_active(root))
    }

    /// Whether the code in a region takes more of the tape or of the arena.
    pub fn grows(&self, region: RegionId) -> bool {
        self.func.any_op(region, |op| op.region.is_some_and(|body| self.size(body) > 0) || self.places_arrays(op))
    }

    /// A flat loop knows how much it will record, with the loops within it, and keeps a column for each slot. So it
    /// vectorises, and can use threads. In any other, each iteration takes a frame, and links it to the one before.
    pub fn is_flat(&self, op: &Op) -> bool {
        let (func, body) = (self.func, op.body());
        let is_counted = |op: &Op| op.kind != OpKind::Loop && !func.escapes(op.body());
        let is_outside =
            |&extent: &Value| func.home(extent).is_none_or(|home| self.enclosing(op.parent).any(|outer| outer == home));
        let is_irregular = |inner: &Op| {
            let records = inner.kind.is_loop() && (self.size(inner.body()) > 0 || self.grows(inner.body()));
            (records && !(is_counted(inner) && inner.extents().iter().all(is_outside))) || self.places_arrays(inner)
        };
        is_counted(op) && !self.is_checkpointed(body) && !func.any_op(body, is_irregular)
    }

    fn places_arrays(&self, op: &Op) -> bool {
        self.roots(op).any(|root| self.is_in_arena(root))
            || op.results.iter().any(|&result| self.slot(Key::Block(result)).is_some())
    }
}

pub fn accumulations(func: &Func) -> EntitySet<OpId> {
    let (uses, mut found) = (use_counts(func, func.body), EntitySet::new());
    func.walk(func.body, &mut |store, op| {
        let (OpKind::Store, Some(&total)) = (&op.kind, op.args.last()) else { return };
        let olds = match func.as_binary(total).filter(|_| uses[total] == 1) {
            Some((Binary::FAdd, lhs, rhs)) => [lhs, rhs],
            Some((Binary::FSub, lhs, _)) => [lhs, lhs],
            _ => return,
        };
        let before = func.regions[op.parent].ops.iter().rev().skip_while(|&&id| id != store).skip(1);
        let only_reads = |id: &&OpId| func.ops[**id].region.is_none() && func.ops[**id].kind.effect() < Effect::Writes;
        let is_old = |id: &&OpId| {
            let load = &func.ops[**id];
            (load.kind == OpKind::Load && load.args[..] == op.args[..op.args.len() - 1])
                && (olds.contains(&load.result()) && uses[load.result()] == 1)
        };
        if let Some(&load) = before.take_while(only_reads).find(is_old) {
            found.extend([load, store]);
        }
    });
    found
}
