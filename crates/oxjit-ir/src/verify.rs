//! Checks that a module is well formed, so that a faulty pass is named before LLVM sees its work.

use crate::{Def, End, EntitySet, Func, Lane, Module, Op, OpKind, RegionId, Ty, Value};

struct Verifier<'a> {
    module: &'a Module,
    func: &'a Func,
    visible: EntitySet<Value>,
    /// The enclosing regions that can be jumped to, with the types that they take.
    labels: Vec<(RegionId, Vec<Ty>)>,
}

pub fn verify(module: &Module) -> Result<(), String> {
    for func in module.funcs.values() {
        let labels = vec![(func.body, func.results.clone())];
        let mut verifier = Verifier { module, func, visible: EntitySet::new(), labels };
        verifier.region(func.body).map_err(|fault| format!("in {}: {fault}", func.name))?;
    }
    Ok(())
}

impl Verifier<'_> {
    fn types(&self, values: &[Value]) -> Vec<Ty> {
        values.iter().map(|&value| self.func.ty(value)).collect()
    }

    fn uses(&self, values: &[Value]) -> Result<(), String> {
        let hidden = |&&value: &&Value| !matches!(self.func.def(value), Def::Const(_)) && !self.visible.contains(value);
        values.iter().find(hidden).map_or(Ok(()), |value| Err(format!("{value} is used where it is not defined")))
    }

    fn region(&mut self, id: RegionId) -> Result<(), String> {
        let region = &self.func.regions[id];
        self.visible.extend(region.params.iter().copied());
        for op in region.ops.iter().map(|&op| &self.func.ops[op]) {
            self.uses(&op.args)?;
            if op.parent != id || !self.is_well_typed(op) {
                return Err(format!("malformed {} of {:?} giving {:?}", op.kind, op.args, op.results));
            }
            if let Some(body) = op.region {
                let labels = self.labels.len();
                self.labels.extend(self.label_types(op).map(|tys| (body, tys)));
                self.region(body)?;
                self.labels.truncate(labels);
            }
            self.visible.extend(op.results.iter().copied());
        }
        match &region.end {
            End::Open => return Err(format!("{id} has no end")),
            End::Unreachable => {}
            End::Jump(label, values) => {
                self.uses(values)?;
                if !self.labels.contains(&(*label, self.types(values))) {
                    return Err(format!("{id} jumps to {label} from outside it or with the wrong types"));
                }
            }
        }
        for &value in region.params.iter().chain(region.ops.iter().flat_map(|&op| &self.func.ops[op].results)) {
            self.visible.remove(value);
        }
        Ok(())
    }

    fn label_types(&self, op: &Op) -> Option<Vec<Ty>> {
        let parts = |array: Value| {
            let element = self.func.array_ty(array).element;
            vec![Ty::Scalar(element.lane); element.parts.into()]
        };
        match op.kind {
            OpKind::Scope => Some(self.types(&op.results)),
            OpKind::Loop | OpKind::For { .. } => Some(self.types(op.inits())),
            OpKind::Map { .. } => Some(parts(op.results[0])),
            OpKind::Fill { .. } => Some(parts(op.args[0])),
            _ => None,
        }
    }

    fn is_well_typed(&self, op: &Op) -> bool {
        let (args, results) = (self.types(&op.args), self.types(&op.results));
        let indexes = |array: Ty, rest: &[Ty], stored: usize| {
            array.as_array().is_some_and(|array| {
                let (index, parts) = rest.split_at(rest.len().min(array.ndim.into()));
                index.iter().filter(|&&ty| ty == Ty::I64).count() == usize::from(array.ndim)
                    && parts == vec![Ty::Scalar(array.element.lane); stored * usize::from(array.element.parts)]
            })
        };
        match (&op.kind, &args[..], &results[..]) {
            (OpKind::Unary(_) | OpKind::Binary(..) | OpKind::Fma | OpKind::Math(_), _, [result]) => {
                args.iter().all(|arg| arg == result)
            }
            (OpKind::Compare(_), [a, b], [result]) => a == b && *result == a.with_lane(Lane::Bool),
            (OpKind::Select, [condition, a, b], [result]) => condition.lane() == Lane::Bool && a == b && a == result,
            (OpKind::Index { .. }, [Ty::I64, Ty::I64], [Ty::I64]) | (OpKind::If, [Ty::BOOL], []) => true,
            (OpKind::Check(_), [Ty::BOOL, values @ ..], []) => values.iter().all(|ty| ty.lane().bytes() == 8),
            (OpKind::Load, [array, index @ ..], _) => indexes(*array, index, 0),
            (OpKind::Store, [array, rest @ ..], []) => indexes(*array, rest, 1),
            (OpKind::Call(callee), ..) => {
                let callee = &self.module.funcs[*callee];
                callee.params().iter().map(|&param| callee.ty(param)).eq(args.iter().copied())
                    && callee.results == results
            }
            (OpKind::Library(operation), ..) => operation.funcs().map(|form| &self.module.funcs[form]).all(|form| {
                form.params().iter().map(|&param| form.ty(param)).eq(args.iter().copied()) && form.results == results
            }),
            (kind, ..) if kind.is_loop() => {
                op.extents().iter().all(|&extent| self.func.ty(extent) == Ty::I64)
                    && self.types(&self.func.regions[op.body()].params)
                        == self.types(&[op.extents(), op.inits()].concat())
            }
            (OpKind::Compare(_) | OpKind::Select | OpKind::Index { .. } | OpKind::If | OpKind::Check(_), ..) => false,
            _ => true,
        }
    }
}
