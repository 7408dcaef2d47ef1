//! Makes code for the least and the greatest that an integer can be, over all the iterations of some loops.
//!
//! It is interval arithmetic at run time. The caller says what is known of the leaves. The index of an inner loop is
//! below its extent, and a counter in an inner loop moves by at most its steps times that extent. If an inner loop has
//! no iterations, the least may come out above the greatest.
//!
//! The arithmetic wraps as the program's does, so the bounds are those of the program's own values unless these are
//! over 2^63 apart. No position that lies within an array is.
//!
//! Left out: products of two values that both vary, divisions, and anything that is loaded, unless the caller bounds
//! it.

use crate::analysis::{arrivals, incoming};
use oxjit_ir::*;

const MAX_DEPTH: u32 = 16;

type Ends = [Value; 2];

/// `leaf` is asked first about each value, and gives its ends if it knows them.
pub fn bounds(
    b: &mut Builder,
    func: &Func,
    owners: &SecondaryMap<RegionId, Option<OpId>>,
    value: Value,
    leaf: &mut dyn FnMut(&mut Builder, Value) -> Option<Ends>,
) -> Option<Ends> {
    Bounder { func, owners, leaf, open: Vec::new(), factors: Vec::new() }.ends(b, value, MAX_DEPTH)
}

/// As [`bounds`], with a condition under which nothing wraps, so that they hold of any value at all.
pub fn exact_bounds(
    b: &mut Builder,
    func: &Func,
    owners: &SecondaryMap<RegionId, Option<OpId>>,
    value: Value,
    leaf: &mut dyn FnMut(&mut Builder, Value) -> Option<Ends>,
) -> Option<(Ends, Value)> {
    let mut leaves = Vec::new();
    let mut noting = |b: &mut Builder, value| leaf(b, value).inspect(|ends| leaves.extend(*ends));
    let mut bounder = Bounder { func, owners, leaf: &mut noting, open: Vec::new(), factors: Vec::new() };
    let ends = bounder.ends(b, value, MAX_DEPTH)?;
    // Sums of small leaves and small products cannot wrap within the depth allowed, nor can a product of small factors.
    let mut is_exact = b.bool(true);
    for term in bounder.factors.into_iter().chain(leaves) {
        let shifted = b.binary_int(Binary::Add, term, 1 << 31);
        let is_small = b.compare_int(Compare::ULt, shifted, 1 << 32);
        is_exact = b.and(is_exact, is_small);
    }
    Some((ends, is_exact))
}

struct Bounder<'a> {
    func: &'a Func,
    owners: &'a SecondaryMap<RegionId, Option<OpId>>,
    leaf: &'a mut dyn FnMut(&mut Builder, Value) -> Option<Ends>,
    /// The counters whose steps are being worked out.
    open: Vec<Value>,
    /// The ends of each product, and of its factors.
    factors: Vec<Value>,
}

fn each(b: &mut Builder, op: Binary, x: Ends, y: Ends) -> Ends {
    [0, 1].map(|end| b.binary(op, x[end], y[end]))
}

fn hull(b: &mut Builder, x: Ends, y: Ends) -> Ends {
    [b.binary(Binary::SMin, x[0], y[0]), b.binary(Binary::SMax, x[1], y[1])]
}

impl Bounder<'_> {
    fn product(&mut self, b: &mut Builder, x: Value, y: Value) -> Value {
        let product = b.mul(x, y);
        self.factors.extend([x, y, product]);
        product
    }

    fn scaled(&mut self, b: &mut Builder, x: Ends, factor: Value) -> Ends {
        let [first, second] = x.map(|end| self.product(b, end, factor));
        let is_reversed = b.compare_int(Compare::SLt, factor, 0);
        [b.select(is_reversed, second, first), b.select(is_reversed, first, second)]
    }

    fn ends(&mut self, b: &mut Builder, value: Value, depth: u32) -> Option<Ends> {
        let depth = depth.checked_sub(1)?;
        if let Some(known) = (self.leaf)(b, value) {
            return Some(known);
        }
        if let Some((id, _)) = incoming(self.func, self.owners, value) {
            return self.counter(b, id, value, depth);
        }
        let Some(op) = self.func.def_op(value) else {
            let counted = &self.func.ops[self.owners[self.func.home(value)?]?];
            let axis = self.func.indices(counted).iter().position(|&index| index == value)?;
            let extent = self.ends(b, counted.extents()[axis], depth)?[1];
            return Some([b.int(0), b.binary_int(Binary::Sub, extent, 1)]);
        };
        match op.kind {
            OpKind::Binary(binary @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::SMin | Binary::SMax), _) => {
                let (x, y) = (self.ends(b, op.lhs(), depth)?, self.ends(b, op.rhs(), depth)?);
                match binary {
                    Binary::Sub => Some(each(b, binary, x, [y[1], y[0]])),
                    Binary::Mul if y[0] == y[1] => Some(self.scaled(b, x, y[0])),
                    Binary::Mul if x[0] == x[1] => Some(self.scaled(b, y, x[0])),
                    Binary::Mul => None,
                    _ => Some(each(b, binary, x, y)),
                }
            }
            // How a count is kept from being too large.
            OpKind::Binary(Binary::UMin, _) if self.func.as_int(op.rhs()) == Some(i64::MAX) => {
                Some([b.int(0), self.ends(b, op.lhs(), depth)?[1]])
            }
            OpKind::Index { wraps: false, .. } => self.ends(b, op.position(), depth),
            OpKind::Index { wraps: true, .. } => {
                let [least, greatest] = self.ends(b, op.position(), depth)?;
                let may_wrap = b.compare_int(Compare::SLt, least, 0);
                // A limit for any axis would overflow once it is multiplied by a stride.
                let is_outermost = depth == MAX_DEPTH - 1;
                let anywhere = if is_outermost {
                    b.int(1 << 60)
                } else {
                    let extent = self.ends(b, op.axis_extent(), depth)?[1];
                    b.binary_int(Binary::Sub, extent, 1)
                };
                let is_empty = b.compare(Compare::SLt, greatest, least);
                let is_reached = b.not(is_empty);
                let may_wrap = b.and(may_wrap, is_reached);
                Some([least, b.select(may_wrap, anywhere, greatest)])
            }
            OpKind::Select => self.any_of(b, op.arms().into_iter(), |this, b, arm| this.ends(b, arm, depth)),
            OpKind::Scope => self.any_of(b, arrivals(self.func, op, value), |this, b, each| this.ends(b, each, depth)),
            _ => None,
        }
    }

    fn any_of(
        &mut self,
        b: &mut Builder,
        values: impl Iterator<Item = Value>,
        ends: impl Fn(&mut Self, &mut Builder, Value) -> Option<Ends>,
    ) -> Option<Ends> {
        let all = values.map(|value| ends(self, b, value)).collect::<Option<Vec<_>>>()?;
        all.into_iter().reduce(|x, y| hull(b, x, y))
    }

    /// Of a value that a counted loop carries or gives.
    fn counter(&mut self, b: &mut Builder, id: OpId, value: Value, depth: u32) -> Option<Ends> {
        let (start, moved) = self.movement(b, id, value, depth)?;
        let start = self.ends(b, start, depth)?;
        Some(each(b, Binary::Add, start, moved))
    }

    /// Where such a value starts, and how far it can be from there.
    fn movement(&mut self, b: &mut Builder, id: OpId, value: Value, depth: u32) -> Option<(Value, Ends)> {
        let func = self.func;
        let op = &self.func.ops[id];
        let is_result = func.def_op(value).is_some();
        let at = if is_result { &op.results[..] } else { func.carried(op) }.iter().position(|&own| own == value)?;
        let &[extent] = op.extents() else { return None };
        let param = *func.carried(op).get(at)?;
        if self.open.contains(&param) || op.results.len() != op.inits().len() {
            return None;
        }
        self.open.push(param);
        let nexts = func.jumps(op.body()).filter(|jump| jump.0 == op.body()).map(|jump| jump.1[at]);
        let step = self.any_of(b, nexts, |this, b, next| this.offset(b, next, param, depth));
        self.open.pop();
        let zero = b.int(0);
        let step = hull(b, step?, [zero; 2]);
        let count = self.ends(b, extent, depth)?[1];
        let steps = if is_result { count } else { b.binary_int(Binary::Sub, count, 1) };
        Some((op.inits()[at], step.map(|end| self.product(b, end, steps))))
    }

    /// The ends of `value - param`.
    fn offset(&mut self, b: &mut Builder, value: Value, param: Value, depth: u32) -> Option<Ends> {
        let depth = depth.checked_sub(1)?;
        if value == param {
            return Some([b.int(0); 2]);
        }
        if let Some((id, _)) = incoming(self.func, self.owners, value) {
            let (start, moved) = self.movement(b, id, value, depth)?;
            let start = self.offset(b, start, param, depth)?;
            return Some(each(b, Binary::Add, start, moved));
        }
        let op = self.func.def_op(value)?;
        match op.kind {
            OpKind::Binary(Binary::Add, _) => {
                let before = self.offset(b, op.lhs(), param, depth)?;
                let is_flag =
                    |op: &Op| op.kind == OpKind::Cast(Cast::ZeroExtend) && self.func.lane(op.operand()) == Lane::Bool;
                let flag = self.func.def_op(op.rhs()).is_some_and(is_flag).then(|| [b.int(0), b.int(1)]);
                let added = flag.or_else(|| self.ends(b, op.rhs(), depth))?;
                Some(each(b, Binary::Add, before, added))
            }
            OpKind::Select => self.any_of(b, op.arms().into_iter(), |this, b, arm| this.offset(b, arm, param, depth)),
            OpKind::Scope => {
                self.any_of(b, arrivals(self.func, op, value), |this, b, each| this.offset(b, each, param, depth))
            }
            _ => None,
        }
    }
}
