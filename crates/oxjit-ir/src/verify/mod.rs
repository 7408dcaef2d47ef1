//! Checks that a module is well formed, so that a faulty pass is named before LLVM sees its work.
//!
//! Each value is defined once and before its uses, each jump brings an enclosing region what that takes, each
//! operation has the types that `types.rs` gives it, and all of it belongs to the module's [`Stage`].
//! This runs after every pass of every compile, so it allocates nothing for an operation.

mod types;

use crate::*;

struct Verifier<'a> {
    module: &'a Module,
    id: FuncId,
    func: &'a Func,
    visible: EntitySet<Value>,
    /// The visible values, in the order of their definitions.
    defined: Vec<Value>,
    /// The enclosing regions that can be jumped to.
    labels: Vec<(RegionId, Takes<'a>)>,
    /// The types of the current operation.
    args: Vec<Ty>,
    results: Vec<Ty>,
}

/// What a jump to a region must bring.
#[derive(Clone, Copy)]
enum Takes<'a> {
    Results,
    Like(&'a [Value]),
    Element(Element),
}

type Checked = Result<(), String>;

pub fn verify(module: &Module) -> Checked {
    for (id, func) in &module.funcs {
        let mut verifier = Verifier {
            module,
            id,
            func,
            visible: EntitySet::with_capacity(func.values.len()),
            defined: Vec::with_capacity(func.values.len()),
            labels: vec![(func.body, Takes::Results)],
            args: Vec::new(),
            results: Vec::new(),
        };
        verifier.function().map_err(|fault| format!("in {}: {fault}", func.name))?;
    }
    Ok(())
}

#[cold]
fn list(tys: &[Ty]) -> String {
    format!("({})", tys.iter().map(Ty::to_string).collect::<Vec<_>>().join(", "))
}

impl<'a> Verifier<'a> {
    fn function(&mut self) -> Checked {
        self.func.results.iter().try_for_each(|&ty| self.belongs(ty))?;
        self.region(self.func.body, None)
    }

    fn belongs(&self, ty: Ty) -> Checked {
        let stage = self.module.stage;
        if stage.allows_type(ty) { Ok(()) } else { Err(format!("the {stage} stage has no values of type {ty}")) }
    }

    fn define(&mut self, values: &[Value], def: Def) -> Checked {
        for &value in values {
            self.belongs(self.func.ty(value))?;
            if self.func.def(value) != def || !self.visible.insert(value) {
                return Err("a value is also defined elsewhere".to_owned());
            }
            self.defined.push(value);
        }
        Ok(())
    }

    /// Leaves the values' types in `args`.
    fn uses(&mut self, values: &[Value]) -> Checked {
        self.args.clear();
        for &value in values {
            let (ty, def) = self.func.values[value];
            match def {
                Def::Const(_) => self.belongs(ty)?,
                Def::Param(_) | Def::Result(_) if self.visible.contains(value) => {}
                Def::Param(_) | Def::Result(_) => return Err("a value is used where it is not defined".to_owned()),
            }
            self.args.push(ty);
        }
        Ok(())
    }

    #[cold]
    fn blame(&self, op: Option<OpId>, fault: String) -> String {
        match op {
            Some(op) => format!("{fault}, at `{}`", text::line_of(self.module, self.id, op)),
            None => fault,
        }
    }

    fn region(&mut self, id: RegionId, owner: Option<OpId>) -> Checked {
        let region = &self.func.regions[id];
        let outside = self.defined.len();
        self.define(&region.params, Def::Param(id)).map_err(|fault| self.blame(owner, fault))?;
        for &op_id in &region.ops {
            let op = &self.func.ops[op_id];
            self.op(op, id).map_err(|fault| self.blame(Some(op_id), fault))?;
            if let Some(body) = op.region {
                let labels = self.labels.len();
                self.labels.extend(self.takes(op).map(|takes| (body, takes)));
                self.region(body, Some(op_id))?;
                self.labels.truncate(labels);
            }
            self.define(&op.results, Def::Result(op_id)).map_err(|fault| self.blame(Some(op_id), fault))?;
        }
        self.end(&region.end).map_err(|fault| self.blame(owner, fault))?;
        for value in self.defined.drain(outside..) {
            self.visible.remove(value);
        }
        Ok(())
    }

    fn op(&mut self, op: &Op, parent: RegionId) -> Checked {
        let func = self.func;
        let stage = self.module.stage;
        if !stage.allows(&op.kind) {
            return Err(format!("the {stage} stage has no such operation"));
        }
        self.uses(&op.args)?;
        self.results.clear();
        self.results.extend(op.results.iter().map(|&result| func.ty(result)));
        if !types::is_well_typed(self.module, &op.kind, &self.args, &self.results) {
            return Err(format!("`{}` cannot take {} and give {}", op.kind, list(&self.args), list(&self.results)));
        }
        let needs_region = op.kind.is_loop() || matches!(op.kind, OpKind::Scope | OpKind::If);
        // Passes tell that a jump leaves a region by their numbers.
        if op.parent != parent || op.region.is_some() != needs_region || op.region.is_some_and(|body| body <= parent) {
            return Err("regions are wrongly nested".to_owned());
        }
        let Some(body) = op.region else { return Ok(()) };
        let params = func.regions[body].params.iter().map(|&param| func.ty(param));
        if !params.eq(op.extents().iter().chain(op.inits()).map(|&arg| func.ty(arg))) {
            return Err("a region's parameters do not match its operation".to_owned());
        }
        Ok(())
    }

    fn takes(&self, op: &'a Op) -> Option<Takes<'a>> {
        match op.kind {
            OpKind::Scope => Some(Takes::Like(&op.results)),
            OpKind::Loop | OpKind::For { .. } => Some(Takes::Like(op.inits())),
            OpKind::Map { .. } => Some(Takes::Element(self.func.array_ty(op.result()).element)),
            OpKind::Fill { .. } => Some(Takes::Element(self.func.array_ty(op.array()).element)),
            _ => None,
        }
    }

    fn end(&mut self, end: &End) -> Checked {
        let (label, values) = match end {
            End::Open => return Err("a region has no end".to_owned()),
            End::Unreachable => return Ok(()),
            End::Jump(label, values) => (*label, values),
        };
        self.uses(values)?;
        let Some(&(_, takes)) = self.labels.iter().rfind(|open| open.0 == label) else {
            return Err("a jump is not to a loop, scope or function around it".to_owned());
        };
        let brought = self.args.iter().copied();
        let fits = match takes {
            Takes::Results => self.args == self.func.results,
            Takes::Like(values) => brought.eq(values.iter().map(|&value| self.func.ty(value))),
            Takes::Element(element) => types::is_element(&self.args, element),
        };
        if fits { Ok(()) } else { Err(format!("a jump brings {}, which its region does not take", list(&self.args))) }
    }
}
