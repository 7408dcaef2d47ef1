//! Functions as arenas of values, operations and regions.

use crate::{ArrayTy, Binary, Diagnostic, Effect, Lane, OpKind, SourceMap, Span, Ty};
use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpId(u32);
entity_impl!(OpId, "op");

/// Also the label that jumps name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegionId(u32);
entity_impl!(RegionId, "r");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FuncId(u32);
entity_impl!(FuncId, "f");

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Def {
    /// Belongs to no region. A vector has these bits in every lane; an array is a placeholder that is never read.
    Const(u64),
    Param(RegionId),
    Result(OpId),
}

#[derive(Clone, Debug)]
pub struct Op {
    pub kind: OpKind,
    pub args: Values,
    pub results: Values,
    pub region: Option<RegionId>,
    pub parent: RegionId,
    pub span: Span,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum End {
    /// Still being built.
    #[default]
    Open,
    /// To an enclosing region. A jump to the function's body returns.
    Jump(RegionId, Values),
    Unreachable,
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub params: Values,
    pub ops: Vec<OpId>,
    pub end: End,
}

#[derive(Clone, Debug)]
pub struct Func {
    pub name: String,
    pub results: Vec<Ty>,
    pub body: RegionId,
    /// Inline at every call, whatever its size.
    pub always_inline: bool,
    /// Its ordered loops may run on threads, where nothing but their speed would show it.
    pub shares_plain_loops: bool,
    pub remarks: Vec<crate::Remark>,
    /// What the program calls the values that its `prange` loops use, until it is known whether those race.
    pub names: Vec<(Value, std::sync::Arc<str>)>,
    pub values: PrimaryMap<Value, (Ty, Def)>,
    pub ops: PrimaryMap<OpId, Op>,
    pub regions: PrimaryMap<RegionId, Region>,
}

/// An entry function with all that it calls.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The first is the entry.
    pub funcs: PrimaryMap<FuncId, Func>,
    pub sources: SourceMap,
    pub stage: crate::Stage,
    /// The functions whose bodies are still to be derived, and those that are differentiated by a rule.
    pub derivatives: FxHashMap<FuncId, crate::Derivative>,
    pub rules: FxHashMap<FuncId, crate::Rule>,
}

impl Module {
    pub const ENTRY: FuncId = FuncId(0);

    /// These functions and those that they call or run as tasks, but not the kernels that they launch.
    pub fn reachable(&self, roots: &[FuncId]) -> Vec<FuncId> {
        let mut found = roots.to_vec();
        let mut next = 0;
        while let Some(func) = found.get(next).map(|&id| &self.funcs[id]) {
            func.walk(func.body, &mut |_, op| {
                for callee in op.kind.callees() {
                    if !found.contains(&callee) {
                        found.push(callee);
                    }
                }
            });
            next += 1;
        }
        found
    }

    /// An error in the user's program, at the place that an operation came from.
    pub fn blame(&self, span: Span, mut error: Box<Diagnostic>) -> Box<Diagnostic> {
        error.trace = self.sources.trace(span);
        error
    }
}

impl Func {
    pub fn new(name: &str) -> Func {
        let mut regions = PrimaryMap::new();
        let body = regions.push(Region::default());
        let (values, ops) = (PrimaryMap::new(), PrimaryMap::new());
        Func {
            name: name.to_owned(),
            results: Vec::new(),
            body,
            always_inline: false,
            shares_plain_loops: false,
            remarks: Vec::new(),
            names: Vec::new(),
            values,
            ops,
            regions,
        }
    }

    pub fn params(&self) -> &[Value] {
        &self.regions[self.body].params
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.values[value].0
    }

    pub fn lane(&self, value: Value) -> Lane {
        self.ty(value).lane()
    }

    pub fn array_ty(&self, value: Value) -> ArrayTy {
        self.ty(value).as_array().expect("an array operand")
    }

    pub fn def(&self, value: Value) -> Def {
        self.values[value].1
    }

    pub fn def_op(&self, value: Value) -> Option<&Op> {
        match self.def(value) {
            Def::Result(op) => Some(&self.ops[op]),
            _ => None,
        }
    }

    /// The region that defines a value; none for a constant.
    pub fn home(&self, value: Value) -> Option<RegionId> {
        match self.def(value) {
            Def::Const(_) => None,
            Def::Param(region) => Some(region),
            Def::Result(op) => Some(self.ops[op].parent),
        }
    }

    pub fn bits(&self, value: Value) -> Option<u64> {
        match self.def(value) {
            Def::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// An integer constant, read as signed.
    pub fn as_int(&self, value: Value) -> Option<i64> {
        let lane = self.lane(value);
        self.bits(value).filter(|_| !lane.is_float()).map(|bits| lane.sign_extend(bits))
    }

    pub fn as_bool(&self, value: Value) -> Option<bool> {
        self.bits(value).map(|bits| bits != 0)
    }

    pub fn as_float(&self, value: Value) -> Option<f64> {
        match (self.lane(value), self.bits(value)?) {
            (Lane::F32, bits) => Some(f64::from(f32::from_bits(bits as u32))),
            (Lane::F64, bits) => Some(f64::from_bits(bits)),
            (Lane::Bool | Lane::I8 | Lane::I16 | Lane::I32 | Lane::I64 | Lane::Ptr | Lane::Object, _) => None,
        }
    }

    pub fn as_binary(&self, value: Value) -> Option<(Binary, Value, Value)> {
        let op = self.def_op(value)?;
        match op.kind {
            OpKind::Binary(binary, _) => Some((binary, op.lhs(), op.rhs())),
            _ => None,
        }
    }

    /// Visits the operations of a region and of those inside it, each before its own region.
    pub fn walk<'a>(&'a self, region: RegionId, visit: &mut impl FnMut(OpId, &'a Op)) {
        for &id in &self.regions[region].ops {
            let op = &self.ops[id];
            visit(id, op);
            if let Some(inner) = op.region {
                self.walk(inner, visit);
            }
        }
    }

    pub fn any_op(&self, region: RegionId, mut test: impl FnMut(&Op) -> bool) -> bool {
        let mut found = false;
        self.walk(region, &mut |_, op| found = found || test(op));
        found
    }

    /// A region and all those inside it.
    pub fn nest(&self, region: RegionId) -> Vec<RegionId> {
        let mut regions = vec![region];
        self.walk(region, &mut |_, op| regions.extend(op.region));
        regions
    }

    /// The target and values of every jump made in a region or inside it.
    pub fn jumps(&self, region: RegionId) -> impl Iterator<Item = (RegionId, &Values)> {
        self.nest(region).into_iter().filter_map(|inner| match &self.regions[inner].end {
            End::Jump(label, values) => Some((*label, values)),
            _ => None,
        })
    }

    /// Whether some jump inside a region leaves it for an enclosing one.
    pub fn escapes(&self, region: RegionId) -> bool {
        // An enclosing region always has a lower number.
        self.jumps(region).any(|(label, _)| label < region)
    }

    /// Visits every operand and jump value in a region or inside it.
    pub fn each_use(&self, region: RegionId, visit: &mut impl FnMut(Value)) {
        self.walk(region, &mut |_, op| op.args.iter().copied().for_each(&mut *visit));
        self.jumps(region).flat_map(|(_, values)| values).copied().for_each(visit);
    }

    pub fn effect(&self, region: RegionId) -> Effect {
        let mut effect = Effect::Pure;
        self.walk(region, &mut |_, op| effect = effect.max(op.kind.effect()));
        effect
    }

    pub fn cost(&self, region: RegionId) -> u32 {
        let mut cost = 0;
        self.walk(region, &mut |_, op| cost += op.kind.cost());
        cost
    }
}
