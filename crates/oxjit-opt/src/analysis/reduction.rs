//! Recognises carried values that only accumulate, and so can be split among lanes or threads.
//!
//! The running result is followed from the loop's parameter through steps, selects, scopes and inner loops. Each step
//! must take it once, with an operation that the same combiner regroups, and every jump back must give it its own place
//! again. Any other use fails, so no amount and no branch depends on it. Whether floats may be regrouped is asked
//! apart.
//!
//! Left out: a result that is narrowed or widened on the way, and a value with its position, which is a selection.

use oxjit_ir::*;

pub struct Reduction {
    /// What combines partial results.
    pub op: Binary,
    /// The values that hold the running result, starting with the loop's parameter.
    pub chain: Vec<Value>,
    /// The operations that add to it.
    pub steps: Vec<OpId>,
}

impl Reduction {
    /// What a partial result starts from.
    pub fn identity(op: Binary, b: &mut Builder, init: Value) -> Value {
        match op {
            Binary::Add | Binary::Or | Binary::Xor => b.int_like(init, 0),
            Binary::Mul => b.int_like(init, 1),
            Binary::And => b.int_like(init, -1),
            Binary::FAdd => b.float_like(init, -0.0),
            Binary::FMul => b.float_like(init, 1.0),
            // Taking the least or greatest twice changes nothing.
            _ => init,
        }
    }

    /// Whether regrouping cannot change the result, or the user has allowed it to.
    pub fn may_regroup(&self, func: &Func) -> bool {
        let is_relaxed =
            |&step: &OpId| matches!(func.ops[step].kind, OpKind::Binary(_, fast_math) if fast_math.reassociate);
        !func.lane(self.chain[0]).is_float() || self.steps.iter().all(is_relaxed)
    }

    /// The operation that combines the partial results of steps `op`, where the running result is operand `position`.
    pub fn combiner(op: Binary, position: usize) -> Option<Binary> {
        use Binary::*;
        match (op, position) {
            (Sub, 0) => Some(Add),
            (FSub, 0) => Some(FAdd),
            (FDiv, 0) => Some(FMul),
            (FMin | FMax, 0) | (FMinimum | FMaximum, _) => Some(op),
            _ => (op.is_commutative() && op != MulSaturating).then_some(op),
        }
    }
}

/// One for each carried value, if they are all reductions. What a jump out of the loop takes is not considered.
pub fn reductions(func: &Func, op: &Op) -> Option<Vec<Reduction>> {
    let carried = func.carried(op);
    carried.iter().enumerate().map(|(at, &param)| reduction(func, op.body(), at, param)).collect()
}

/// For the carried value at this position.
pub fn reduction(func: &Func, body: RegionId, position: usize, param: Value) -> Option<Reduction> {
    let mut search = Search { func, op: None, chain: vec![param], steps: Vec::new() };
    search.region(body)?;
    let ends = search.arriving(body)?;
    let is_own_place =
        ends.is_some_and(|ends| ends.iter().enumerate().all(|(at, &carries)| carries == (at == position)));
    let op = search.op.filter(|_| is_own_place && !func.lane(param).is_pointer())?;
    Some(Reduction { op, chain: search.chain, steps: search.steps })
}

struct Search<'a> {
    func: &'a Func,
    op: Option<Binary>,
    chain: Vec<Value>,
    steps: Vec<OpId>,
}

impl Search<'_> {
    fn membership(&self, values: &[Value]) -> Vec<bool> {
        values.iter().map(|value| self.chain.contains(value)).collect()
    }

    /// Which values of the jumps to a label hold the running result, if there are any jumps. Fails if they disagree.
    fn arriving(&self, label: RegionId) -> Option<Option<Vec<bool>>> {
        let mut patterns = self.func.jumps(label).filter(|jump| jump.0 == label).map(|jump| self.membership(jump.1));
        let first = patterns.next();
        patterns.all(|pattern| Some(&pattern) == first.as_ref()).then_some(first)
    }

    fn adopt(&mut self, values: &[Value], pattern: &[bool]) {
        self.chain.extend(values.iter().rev().zip(pattern.iter().rev()).filter(|pair| *pair.1).map(|pair| *pair.0));
    }

    fn region(&mut self, region: RegionId) -> Option<()> {
        for &id in &self.func.regions[region].ops {
            let op = &self.func.ops[id];
            let uses = self.membership(&op.args);
            match (&op.kind, &uses[..]) {
                (OpKind::Binary(step, _), [true, false] | [false, true]) => {
                    let combiner = Reduction::combiner(*step, usize::from(uses[1]))?;
                    if *self.op.get_or_insert(combiner) != combiner {
                        return None;
                    }
                    self.chain.push(op.result());
                    self.steps.push(id);
                }
                (OpKind::Select, [false, true, true]) => self.chain.push(op.result()),
                (OpKind::Scope, _) => {
                    self.region(op.body())?;
                    self.adopt(&op.results, &self.arriving(op.body())?.unwrap_or_default());
                }
                (OpKind::For { .. } | OpKind::Loop, _) => {
                    let (extents, inits) = uses.split_at(op.extents().len());
                    self.adopt(&self.func.regions[op.body()].params, inits);
                    self.region(op.body())?;
                    if extents.contains(&true) || self.arriving(op.body())?.is_some_and(|ends| ends != inits) {
                        return None;
                    }
                    self.adopt(&op.results, inits);
                }
                _ if uses.contains(&true) => return None,
                _ => op.region.map_or(Some(()), |inner| self.region(inner))?,
            }
        }
        Some(())
    }
}
