//! Makes IR, simplifying on the way: constants fold, equal operations are made once, and a pure operation lands
//! outside every loop that it does not depend on.

mod array;
mod catch;
mod control;
mod evaluate;
mod fold;
mod range;

pub use array::AxisMap;
pub use catch::Catcher;
pub use control::Mark;

use crate::*;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// None for a check: one that has passed need not be made again, whatever it would say.
    kind: Option<OpKind>,
    args: Values,
    result: Option<Ty>,
    /// For a load, which state of memory it saw.
    epoch: u32,
}

#[derive(Clone, Copy)]
struct Open {
    region: RegionId,
    is_loop: bool,
}

pub struct Builder {
    pub func: Func,
    /// Given to each operation made.
    pub span: Span,
    /// Given to each float operation made by [`Builder::binary`].
    pub fast_math: FastMath,
    /// Takes the checks that are made while it is set.
    pub catcher: Option<Catcher>,
    pub caught: Vec<(Arc<Site>, Span)>,
    open: Vec<Open>,
    /// Each open region's place in `open`.
    depth: SecondaryMap<RegionId, Option<usize>>,
    constants: FxHashMap<(Ty, u64), Value>,
    /// Results to reuse, valid while the region is open.
    known: FxHashMap<Key, (Values, RegionId)>,
    epoch: u32,
    /// The regions that end in a jump to a region still open.
    jumps: Vec<RegionId>,
    ranges: SecondaryMap<Value, Option<(i64, i64)>>,
    /// The extent that a loop index stays below.
    extent_of: SecondaryMap<Value, Option<Value>>,
}

impl Builder {
    pub fn new(name: &str) -> Builder {
        let func = Func::new(name);
        let body = func.body;
        let mut builder = Builder {
            func,
            span: Span::default(),
            fast_math: FastMath::default(),
            catcher: None,
            caught: Vec::new(),
            open: Vec::new(),
            depth: SecondaryMap::new(),
            constants: FxHashMap::default(),
            known: FxHashMap::default(),
            epoch: 0,
            jumps: Vec::new(),
            ranges: SecondaryMap::new(),
            extent_of: SecondaryMap::new(),
        };
        builder.enter(body, false);
        builder
    }

    pub fn finish(mut self, results: Vec<Ty>) -> Func {
        self.seal();
        self.func.results = results;
        self.func
    }

    /// Adds a parameter to the innermost open region.
    pub fn param(&mut self, ty: Ty) -> Value {
        let region = self.current();
        let value = self.func.values.push((ty, Def::Param(region)));
        self.func.regions[region].params.push(value);
        value
    }

    pub fn current(&self) -> RegionId {
        self.open[self.open.len() - 1].region
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.func.ty(value)
    }

    pub fn types(&self, values: &[Value]) -> SmallVec<[Ty; 4]> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    pub fn is_in_a_loop(&self) -> bool {
        self.open.iter().any(|open| open.is_loop)
    }

    /// Whether an operation made now could use the value.
    pub fn is_visible(&self, value: Value) -> bool {
        self.func.home(value).is_none_or(|region| self.depth[region].is_some())
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        let bits = bits & ty.lane().mask();
        *self.constants.entry((ty, bits)).or_insert_with(|| self.func.values.push((ty, Def::Const(bits))))
    }

    pub fn int(&mut self, value: i64) -> Value {
        self.constant(Ty::I64, value as u64)
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Ty::BOOL, value.into())
    }

    pub fn float(&mut self, ty: Ty, value: f64) -> Value {
        self.constant(ty, if ty.lane() == Lane::F32 { (value as f32).to_bits().into() } else { value.to_bits() })
    }

    /// An integer constant of the same type as `like`.
    pub fn int_like(&mut self, like: Value, value: i64) -> Value {
        self.constant(self.ty(like), value as u64)
    }

    pub fn float_like(&mut self, like: Value, value: f64) -> Value {
        self.float(self.ty(like), value)
    }

    /// Makes any operation that has no region.
    pub fn op(&mut self, kind: OpKind, args: &[Value], results: &[Ty]) -> Values {
        if let Some(simpler) = self.simplify(&kind, args, results).or_else(|| self.catch(&kind, args, results)) {
            return simpler;
        }
        let effect = kind.effect();
        let is_load = matches!(kind, OpKind::Load | OpKind::Read);
        if !(is_load || matches!(effect, Effect::Pure | Effect::Raises)) {
            let results = self.insert(self.current(), kind.clone(), args, results, None);
            if effect == Effect::Writes {
                self.epoch += 1;
                self.remember_store(&kind, args);
            }
            return results;
        }
        let key = self.key(&kind, args, results.first().copied());
        if let Some((results, region)) = self.known.get(&key)
            && self.depth[*region].is_some()
        {
            return results.clone();
        }
        let stays = effect != Effect::Pure || matches!(kind, OpKind::Device(_));
        let region = if stays { self.current() } else { self.outermost_place(args) };
        let results = self.insert(region, kind, args, results, None);
        self.known.insert(key, (results.clone(), region));
        results
    }

    /// Makes an operation with one result.
    pub fn value(&mut self, kind: OpKind, args: &[Value], ty: Ty) -> Value {
        self.op(kind, args, &[ty])[0]
    }

    fn key(&self, kind: &OpKind, args: &[Value], result: Option<Ty>) -> Key {
        let epoch = if matches!(kind, OpKind::Load | OpKind::Read) { self.epoch } else { 0 };
        let (kind, args) = match kind {
            OpKind::Check(_) => (None, &args[..1]),
            // An index that was only wrapped cannot stand in for one that is checked.
            OpKind::Index { wraps, check: Some(_) } => {
                return Key {
                    kind: Some(OpKind::Index { wraps: *wraps, check: None }),
                    args: args.into(),
                    result,
                    epoch: 1,
                };
            }
            _ => (Some(kind.clone()), args),
        };
        Key { kind, args: args.into(), result, epoch }
    }

    /// Lets a load of what was just stored reuse the value.
    fn remember_store(&mut self, kind: &OpKind, args: &[Value]) {
        let (load, place) = match kind {
            OpKind::Store => (OpKind::Load, 1 + usize::from(self.func.array_ty(args[0]).ndim)),
            OpKind::Write if args.len() == 3 => (OpKind::Read, 2),
            _ => return,
        };
        let key = self.key(&load, &args[..place], Some(self.ty(args[place])));
        self.known.insert(key, (args[place..].into(), self.current()));
    }

    /// The region just outside the outermost loop in which these operands do not change.
    fn outermost_place(&self, args: &[Value]) -> RegionId {
        let depth = |region| self.depth[region].unwrap_or(self.open.len());
        let needed = args.iter().filter_map(|&arg| self.func.home(arg)).map(depth).max().unwrap_or(0);
        let first_loop = (needed + 1..self.open.len()).find(|&at| self.open[at].is_loop);
        first_loop.map_or(self.current(), |at| self.open[at - 1].region)
    }

    fn insert(
        &mut self,
        parent: RegionId,
        kind: OpKind,
        args: &[Value],
        tys: &[Ty],
        region: Option<RegionId>,
    ) -> Values {
        let id = self.func.ops.next_key();
        let results: Values = tys.iter().map(|&ty| self.func.values.push((ty, Def::Result(id)))).collect();
        if tys == [Ty::I64] {
            self.ranges[results[0]] = self.infer_range(&kind, args);
        }
        self.func.ops.push(Op { kind, args: args.into(), results: results.clone(), region, parent, span: self.span });
        // After a jump or a certain failure nothing runs, but callers still need values to go on with.
        if self.func.regions[parent].end == End::Open {
            self.func.regions[parent].ops.push(id);
        }
        results
    }

    pub fn unary(&mut self, op: Unary, x: Value) -> Value {
        self.value(OpKind::Unary(op), &[x], self.ty(x))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let fast_math = if ty.lane().is_float() { self.fast_math } else { FastMath::default() };
        self.value(OpKind::Binary(op, fast_math), &[a, b], ty)
    }

    /// An integer operation with a constant.
    pub fn binary_int(&mut self, op: Binary, a: Value, b: i64) -> Value {
        let b = self.int_like(a, b);
        self.binary(op, a, b)
    }

    pub fn add(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Add, a, b)
    }

    pub fn sub(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Sub, a, b)
    }

    pub fn mul(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Mul, a, b)
    }

    pub fn and(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::And, a, b)
    }

    pub fn or(&mut self, a: Value, b: Value) -> Value {
        self.binary(Binary::Or, a, b)
    }

    pub fn not(&mut self, x: Value) -> Value {
        self.binary_int(Binary::Xor, x, -1)
    }

    pub fn neg(&mut self, x: Value) -> Value {
        let zero = self.int_like(x, 0);
        self.sub(zero, x)
    }

    pub fn product(&mut self, factors: &[Value]) -> Value {
        let one = self.int(1);
        factors.iter().fold(one, |product, &factor| self.mul(product, factor))
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.value(OpKind::Compare(op), &[a, b], self.ty(a).with_lane(Lane::Bool))
    }

    /// An integer comparison with a constant on the right.
    pub fn compare_int(&mut self, op: Compare, a: Value, b: i64) -> Value {
        let b = self.int_like(a, b);
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.value(OpKind::Select, &[condition, then, otherwise], self.ty(then))
    }

    pub fn cast(&mut self, cast: Cast, x: Value, to: Lane) -> Value {
        self.value(OpKind::Cast(cast), &[x], self.ty(x).with_lane(to))
    }

    /// A float's bits as an integer of its size. Any other value is unchanged.
    pub fn integer_bits(&mut self, x: Value) -> Value {
        match self.func.lane(x) {
            Lane::F32 => self.cast(Cast::Bits, x, Lane::I32),
            Lane::F64 => self.cast(Cast::Bits, x, Lane::I64),
            _ => x,
        }
    }

    /// Unlike a comparison of floats, this tells the two zeros apart, and finds a NaN equal to itself.
    pub fn bits_differ(&mut self, x: Value, y: Value) -> Value {
        let (x, y) = (self.integer_bits(x), self.integer_bits(y));
        self.compare(Compare::Ne, x, y)
    }

    /// An integer made wider or narrower.
    pub fn resize(&mut self, x: Value, to: Lane, signed: bool) -> Value {
        let cast = match (self.func.lane(x).bits() > to.bits(), signed) {
            (true, _) => Cast::Truncate,
            (false, true) => Cast::SignExtend,
            (false, false) => Cast::ZeroExtend,
        };
        self.cast(cast, x, to)
    }

    pub fn math(&mut self, function: Math, args: &[Value]) -> Value {
        self.value(OpKind::Math(function), args, self.ty(args[0]))
    }

    pub fn splat(&mut self, x: Value, lanes: u8) -> Value {
        self.value(OpKind::Splat, &[x], Ty::Vector(self.func.lane(x), lanes))
    }

    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.value(OpKind::Offset, &[pointer, bytes], Ty::PTR)
    }

    pub fn read(&mut self, base: Value, offset: Value, ty: Ty) -> Value {
        self.value(OpKind::Read, &[base, offset], ty)
    }

    pub fn write(&mut self, base: Value, offset: Value, value: Value) {
        self.op(OpKind::Write, &[base, offset, value], &[]);
    }

    /// Scratch memory holding these values, eight bytes apart.
    pub fn spill(&mut self, values: &[Value]) -> Value {
        let memory = self.value(OpKind::Stack(8 * values.len() as u32), &[], Ty::PTR);
        for (at, &value) in values.iter().enumerate() {
            let offset = self.int(8 * at as i64);
            self.write(memory, offset, value);
        }
        memory
    }

    pub fn register(&mut self, register: Register) -> Value {
        self.value(OpKind::Device(Device::Register(register)), &[], Ty::I64)
    }

    pub fn collective(&mut self, collective: Collective, args: &[Value]) -> Value {
        self.value(OpKind::Device(Device::Collective(collective)), args, Ty::I64)
    }

    pub fn call(&mut self, routine: &'static abi::Routine, args: &[Value]) -> Values {
        let result = Ty::returned_by(routine);
        self.op(OpKind::Extern(Callee::Routine(routine)), args, result.as_slice())
    }

    /// Raises at `site` unless the condition holds. The values must be 64 bits wide.
    pub fn check(&mut self, condition: Value, site: Arc<Site>, values: &[Value]) {
        let mut args: Values = smallvec![condition];
        args.extend(values.iter().copied().take(Site::MAX_VALUES));
        self.op(OpKind::Check(site), &args, &[]);
    }

    /// Raises, which ends the current region.
    pub fn raise(&mut self, site: Arc<Site>, values: &[Value]) {
        let never = self.bool(false);
        self.check(never, site, values);
        self.seal();
    }
}
