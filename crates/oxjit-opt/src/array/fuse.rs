//! Producer-consumer fusion: computes a temporary array's elements where they are read, so that it needs neither memory
//! nor a loop.
//!
//! ```text
//! %squares = map (%i < %n) {                    %sum = for (%i < %n, %sum = 0.0) {
//!   %x = load %a, %i                              %x = load %a, %i
//!   yield (fmul %x, %x)                     =>    yield (fadd %sum, (fmul %x, %x))
//! }                                             }
//! %sum = for (%i < %n, %sum = 0.0) {
//!   yield (fadd %sum, (load %squares, %i))
//! }
//! ```
//!
//! The array must have no use but loads, so nothing can change it or see that it is gone. Its region must neither raise
//! nor store, so it may run later, again or not at all. And nothing that it reads may be written between the map and
//! its last load, which for a load in a loop is that loop's end. A write that names no array counts against every array
//! that has escaped. A `Fill` stores only once its region has read everything, and `materialise` keeps that so.
//!
//! Left out: an expensive element that is read twice, and any that a loop would compute many times.

use crate::analysis::{indices_in, may_alias, root};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

pub fn fuse(func: &Func) -> Option<Func> {
    let mut latest = None;
    for _ in 0..tuning::MAX_FUSION_ROUNDS {
        let current = latest.as_ref().unwrap_or(func);
        let fused = Survey::of(current).choose();
        if fused.is_empty() {
            break;
        }
        latest = Some(rebuild(current, &mut Fusion { fused }));
    }
    latest
}

/// The arrays that are left to allocate, each with the reason that it did not fuse.
pub fn temporaries(func: &Func) -> Vec<Remark> {
    let survey = Survey::of(func);
    let mut remarks = Vec::new();
    func.walk(func.body, &mut |id, op| {
        let text = match op.kind {
            OpKind::Map { .. } if let Err(why) = survey.judge(id, &FxHashMap::default()) => {
                format!("stores an array, since {why}")
            }
            OpKind::Map { .. } | OpKind::Alloc { .. } => "makes an array".to_owned(),
            _ => return,
        };
        remarks.push(Remark::new(op.span, RemarkKind::Allocates, text));
    });
    remarks
}

/// What computing one element of a fused array involves.
struct Recipe {
    body: RegionId,
    cost: u32,
    /// The arrays that it reads. `None` stands for any memory.
    reads: Vec<Option<Value>>,
}

struct Survey<'a> {
    func: &'a Func,
    clock: u32,
    /// When each operation begins and ends.
    times: SecondaryMap<OpId, (u32, u32)>,
    /// When each array is written, in order. `None` stands for any memory.
    writes: Vec<(u32, Option<Value>)>,
    maps: Vec<OpId>,
    /// Each load of an array, with the loops around it.
    loads: FxHashMap<Value, Vec<(OpId, Vec<OpId>)>>,
    /// Values that have some other use, and among them the arrays that code elsewhere may get hold of.
    otherwise_used: EntitySet<Value>,
    escaped: EntitySet<Value>,
    loops: Vec<OpId>,
}

impl<'a> Survey<'a> {
    fn of(func: &'a Func) -> Survey<'a> {
        let mut survey = Survey {
            func,
            clock: 0,
            times: SecondaryMap::new(),
            writes: Vec::new(),
            maps: Vec::new(),
            loads: FxHashMap::default(),
            otherwise_used: EntitySet::new(),
            escaped: EntitySet::new(),
            loops: Vec::new(),
        };
        survey.region(func.body);
        survey
    }

    fn tick(&mut self) -> u32 {
        self.clock += 1;
        self.clock
    }

    fn escape(&mut self, values: &[Value]) {
        self.otherwise_used.extend(values.iter().copied());
        self.escaped.extend(values.iter().map(|&value| root(self.func, value)));
    }

    fn region(&mut self, region: RegionId) {
        for &id in &self.func.regions[region].ops {
            let op = &self.func.ops[id];
            let start = self.tick();
            match op.kind {
                OpKind::Load => self.loads.entry(op.array()).or_default().push((id, self.loops.clone())),
                OpKind::Store | OpKind::Fill { .. } | OpKind::View(_) | OpKind::Restride => {
                    _ = self.otherwise_used.insert(op.array())
                }
                _ => self.escape(&op.args),
            }
            if let Some(body) = op.region {
                let depth = self.loops.len();
                if op.kind.is_loop() {
                    self.loops.push(id);
                }
                self.region(body);
                self.loops.truncate(depth);
            }
            self.times[id] = (start, self.tick());
            // A `Fill` stores only after its region has read all that it needs.
            let after = self.tick();
            match op.kind {
                OpKind::Map { .. } => self.maps.push(id),
                OpKind::Store | OpKind::Fill { .. } => self.writes.push((after, Some(op.array()))),
                _ if op.kind.effect() == Effect::Writes => self.writes.push((after, None)),
                _ => {}
            }
        }
        if let End::Jump(_, values) = &self.func.regions[region].end {
            self.escape(values);
        }
    }

    /// The maps to fuse, by the array that each makes.
    fn choose(&self) -> FxHashMap<Value, Recipe> {
        let mut fused = FxHashMap::default();
        for &id in &self.maps {
            if let Ok(recipe) = self.judge(id, &fused) {
                fused.insert(self.func.ops[id].result(), recipe);
            }
        }
        fused
    }

    /// How to fuse a map, or else why its array must be stored.
    fn judge(&self, id: OpId, fused: &FxHashMap<Value, Recipe>) -> Result<Recipe, &'static str> {
        let map = &self.func.ops[id];
        let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
        require(!self.otherwise_used.contains(map.result()), "it is returned, kept or changed")?;
        require(self.func.effect(map.body()) <= Effect::Reads, "computing an element may raise or store")?;
        let recipe = self.recipe(map.body(), fused);
        let loads = self.loads.get(&map.result()).map_or(&[][..], |loads| loads);
        require(
            recipe.cost <= tuning::MAX_RECOMPUTED_COST || loads.len() == 1,
            "it is read more than once, and is expensive to compute again",
        )?;
        for (load, loops) in loads {
            let entered = &loops[loops.partition_point(|&other| self.times[other].0 < self.times[id].0)..];
            let last_read = self.times[*entered.first().unwrap_or(load)].1;
            require(self.visits_each_once(*load, entered), "a loop reads its elements many times")?;
            require(
                recipe.cost <= tuning::MAX_RECOMPUTED_COST || self.keeps_threads(map, entered),
                "its reader does not use threads",
            )?;
            let is_current = self.stays_unchanged(&recipe.reads, self.times[id].1, last_read);
            require(is_current, "what it is made from may change before it is read")?;
        }
        Ok(recipe)
    }

    fn recipe(&self, body: RegionId, fused: &FxHashMap<Value, Recipe>) -> Recipe {
        let mut recipe = Recipe { body, cost: self.func.cost(body), reads: Vec::new() };
        self.func.walk(body, &mut |_, op| match op.kind {
            OpKind::Load if let Some(inner) = fused.get(&op.array()) => {
                recipe.cost = recipe.cost.saturating_add(inner.cost);
                recipe.reads.extend(&inner.reads);
            }
            OpKind::Load => recipe.reads.push(Some(op.array())),
            OpKind::Alloc { .. } | OpKind::Stack(_) => {}
            _ if op.region.is_some() || op.kind.effect() == Effect::Pure => {}
            _ => recipe.reads.push(None),
        });
        recipe.reads.sort_unstable();
        recipe.reads.dedup();
        recipe
    }

    /// Whether each index of these loops moves along an axis of the load by itself, so that no element is read twice.
    fn visits_each_once(&self, load: OpId, loops: &[OpId]) -> bool {
        let mut unused = Vec::new();
        for op in loops.iter().map(|&id| &self.func.ops[id]) {
            let indices = self.func.regions[op.body()].params.iter().zip(op.extents());
            unused.extend(indices.filter(|pair| self.func.as_int(*pair.1) != Some(1)).map(|pair| *pair.0));
            if op.kind == OpKind::Loop {
                return false;
            }
        }
        let all = unused.clone();
        for &position in self.func.element_index(&self.func.ops[load]) {
            if let [only] = indices_in(self.func, position, &all)[..] {
                unused.retain(|&index| index != only);
            }
        }
        unused.is_empty()
    }

    fn keeps_threads(&self, map: &Op, loops: &[OpId]) -> bool {
        let is_threaded = |op: &Op| {
            matches!(
                op.kind,
                OpKind::Map { threads: true }
                    | OpKind::Fill { threads: true }
                    | OpKind::For { schedule: Schedule::Threads | Schedule::Requested(_), .. }
            )
        };
        !is_threaded(map) || loops.first().is_none_or(|&outermost| is_threaded(&self.func.ops[outermost]))
    }

    fn stays_unchanged(&self, reads: &[Option<Value>], from: u32, until: u32) -> bool {
        let is_private = |array: Value| {
            let array = root(self.func, array);
            let is_fresh =
                self.func.def_op(array).is_some_and(|op| matches!(op.kind, OpKind::Alloc { .. } | OpKind::Map { .. }));
            is_fresh && !self.escaped.contains(array)
        };
        let clashes = |read: Option<Value>, written: Option<Value>| match (read, written) {
            (Some(a), Some(b)) if is_private(a) || is_private(b) => root(self.func, a) == root(self.func, b),
            (Some(a), Some(b)) => may_alias(self.func, a, b),
            (Some(array), None) | (None, Some(array)) => !is_private(array),
            (None, None) => true,
        };
        let later = &self.writes[self.writes.partition_point(|write| write.0 <= from)..];
        later.iter().take_while(|write| write.0 <= until).all(|write| reads.iter().all(|&read| !clashes(read, write.1)))
    }
}

struct Fusion {
    fused: FxHashMap<Value, Recipe>,
}

impl Rewrite for Fusion {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        match op.kind {
            OpKind::Map { .. } if self.fused.contains_key(&op.result()) => {
                b.remark(RemarkKind::Fused, "its elements are computed where they are read, with no temporary array");
                true
            }
            OpKind::Load if let Some(recipe) = self.fused.get(&op.array()) => {
                let body = recipe.body;
                let index = copier.get_all(b, copier.source.element_index(op));
                if let Some(element) = copier.inline(b, self, body, &index) {
                    copier.bind(&op.results, &element);
                }
                true
            }
            _ => false,
        }
    }
}
