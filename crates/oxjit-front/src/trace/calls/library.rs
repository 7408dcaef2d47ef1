//! Traces a call of a library operation as one IR operation, with a function for each form that it may need.
//!
//! A form is specialised as any library body is: types and constants are built into it. Its parameters are the
//! run-time values among the arguments, and then those that the closures among them have captured.

use crate::bytecode::Instr;
use crate::trace::{State, Stop, Traced, Tracer, Unit};
use crate::value::{Cell, Inner, Val};
use crate::{Entry, Group, Handle, Known, Static, Type};
use oxjit_ir::{
    Builder, Def, Diagnostic, Effect, End, Form, Func, LibraryOp, Module, OpKind, Placement, Value, Values,
};
use std::sync::Arc;

/// How many operations deep an extent of a result may be, to be computed again by the caller.
const MAX_EXTENT_DEPTH: u32 = 6;

/// A form whose function is finished once the result types of all the forms are known.
pub(super) struct OpenForm {
    placement: Placement,
    pub b: Builder,
    /// None if it never returns. Inside a `try` it may also be an exception.
    pub result: Option<Val>,
    /// The shape of each array that it gives when it does not raise.
    shapes: Vec<Values>,
}

impl Tracer<'_> {
    /// `body_for` gives the Python body for the name of a placement.
    pub fn library_operation(&mut self, name: &Arc<str>, body_for: Handle, args: &[Val]) -> Traced {
        let mut captured = Vec::new();
        args.iter().try_for_each(|arg| self.find_captured(arg, &mut captured))?;
        let operands = self.form_operands(args, 0, &captured);
        let mut forms = Vec::new();
        for &placement in self.placements() {
            let key = Known::Type(Type::Static(Static::Str(placement.name().into())));
            let body = self.host.evaluate(body_for, &[key])?;
            let body = self.constant(&body);
            match self.trace_form(placement, Some(&body), args, 0, &captured) {
                Ok(form) => forms.push(form),
                // Traced in place it fails again, and can then name the user's variables.
                Err(Stop::Error(error)) if forms.is_empty() => {
                    return self.call(&body, args, &[]).and(Err(error.into()));
                }
                // That is an error only if the operation ends up in a kernel.
                Err(Stop::Error(_)) => {}
                Err(stop) => return Err(stop),
            }
        }
        self.emit_operation(name, forms, &operands)
    }

    /// What a form takes. Constants are built into it, but for those in the first `forced` arguments.
    pub(super) fn form_operands(&self, args: &[Val], forced: usize, captured: &[usize]) -> Values {
        let rest = args[forced..].iter().chain(captured.iter().map(|&cell| &self.state.cells[cell]));
        let rest = rest.flat_map(Val::leaves).filter(|&leaf| self.b.func.bits(leaf).is_none());
        args[..forced].iter().flat_map(Val::leaves).chain(rest).collect()
    }

    /// Where the code that is being traced runs, and then where inlining could move it.
    pub(super) fn placements(&self) -> &'static [Placement] {
        match self.memory.entry {
            Entry::Call | Entry::Elementwise => &[Placement::Host],
            Entry::Kernel => &[Placement::Kernel],
            Entry::Offload { .. } if !self.wants_threads() => &[Placement::Kernel],
            Entry::Offload { gpu: true } => &[Placement::BesideGpu, Placement::Kernel],
            Entry::Offload { gpu: false } => &[Placement::BesideCpu, Placement::Kernel],
        }
    }

    /// Adds the cells that the closures in a value can read.
    pub(super) fn find_captured(&self, val: &Val, found: &mut Vec<usize>) -> Traced<()> {
        let (Val::Group(_, members) | Val::Union(_, members)) = val else { return Ok(()) };
        members.iter().try_for_each(|member| self.find_captured(member, found))?;
        if let Some((_, crate::instance::Form::Unfinished(cell))) = val.as_instance()
            && !found.contains(&cell)
        {
            found.push(cell);
        }
        let Val::Group(Group::Inner(Inner::Closure(number) | Inner::Generator(number)), _) = val else { return Ok(()) };
        let closure = &self.closures[*number];
        let first_free = closure.program.variables.len() - closure.free.len();
        if closure.program.instrs.iter().any(|instr| matches!(instr.0, Instr::Store(to) if to >= first_free)) {
            let message = format!("`{}` assigns a variable outside it", closure.program.code.name);
            return Err(Diagnostic::new("argument-types", message).help("return the value instead").into());
        }
        for &cell in &closure.free {
            if let Cell::Traced(cell) = cell
                && let Some(held) = self.state.cells.get(cell).filter(|_| !found.contains(&cell))
            {
                found.push(cell);
                self.find_captured(held, found)?;
            }
        }
        Ok(())
    }

    /// A `body` that holds run-time values is not given apart, but as the last of the arguments.
    pub(super) fn trace_form(
        &mut self,
        placement: Placement,
        body: Option<&Val>,
        args: &[Val],
        forced: usize,
        captured: &[usize],
    ) -> Traced<OpenForm> {
        let mut b = Builder::new(placement.name());
        let parameter = |(at, arg)| as_parameter(&mut self.b, &mut b, arg, at < forced);
        let mut args: Vec<_> = args.iter().enumerate().map(parameter).collect();
        let body = &body.cloned().or_else(|| args.pop()).unwrap_or(Val::NONE);
        let mut cells = vec![Val::Unbound; self.state.cells.len()];
        for &cell in captured {
            cells[cell] = as_parameter(&mut self.b, &mut b, &self.state.cells[cell], false);
        }
        let mut unit = Unit::new();
        unit.cell_owners.clone_from(&self.unit.cell_owners);
        unit.called_at = self.memory.sources.called_from(self.b.span, self.unit.called_at);
        if placement == Placement::Kernel || self.unit.threaded_loops > 0 {
            unit.threaded_loops = 1;
        }
        let catches = self.unit.guard.is_some();
        // The innermost frame stays, for its options. The others hold values of the caller's function.
        let innermost = self.frames.split_off(self.frames.len() - 1);
        let outer_frames = std::mem::replace(&mut self.frames, innermost);
        let outer_builder = std::mem::replace(&mut self.b, b);
        let outer_unit = std::mem::replace(&mut self.unit, unit);
        let outer_state = std::mem::replace(&mut self.state, State { cells, ..State::default() });
        let mut shapes = Vec::new();
        let outcome = self.returning_exceptions(catches, |tracer| {
            let val = tracer.call(body, &args, &[])?;
            if val.has_cells() {
                return Err(Diagnostic::internal("a library operation returns an inner function").into());
            }
            tracer.state.cells.clear();
            shapes = arrays_in(&tracer.b, &val).iter().map(|&array| tracer.b.shape(array)).collect();
            Ok(val)
        });
        self.frames.splice(0..0, outer_frames);
        self.unit = outer_unit;
        self.state = outer_state;
        let b = std::mem::replace(&mut self.b, outer_builder);
        let result = match outcome {
            Ok(val) => Some(val),
            Err(Stop::Diverges) => None,
            Err(stop) => return Err(stop),
        };
        Ok(OpenForm { placement, b, result, shapes })
    }

    fn emit_operation(&mut self, name: &Arc<str>, open: Vec<OpenForm>, operands: &[Value]) -> Traced {
        let ty = open.iter().filter_map(|form| form.result.as_ref()).map(Val::ty).reduce(|a, b| a.join(&b));
        let tys = ty.as_ref().map(Type::leaves).unwrap_or_default();
        let shapes = self.agreed_shapes(&open, operands);
        let mut forms = Vec::new();
        for OpenForm { placement, mut b, result, .. } in open {
            if let (Some(result), Some(ty)) = (&result, &ty) {
                std::mem::swap(&mut self.b, &mut b);
                let widened = self.widen(result, ty);
                std::mem::swap(&mut self.b, &mut b);
                b.jump(b.func.body, &widened?.leaves());
            }
            let mut func = b.finish(tys.clone());
            func.name = format!("{name}.{}", placement.name());
            forms.push(Form { placement, func: self.module.funcs.push(func) });
        }
        let results = self.b.op(OpKind::Library(Arc::new(LibraryOp { name: name.clone(), forms })), operands, &tys);
        let Some(ty) = ty else {
            self.b.seal();
            return Err(Stop::Diverges);
        };
        let result = self.unless_raised(Val::from_leaves(&ty, &mut results.into_iter()))?;
        let mut leaves = result.leaves();
        for (array, shape) in arrays_in(&self.b, &result).into_iter().zip(shapes) {
            let view = with_extents(&mut self.b, array, &shape);
            leaves.iter_mut().filter(|leaf| **leaf == array).for_each(|leaf| *leaf = view);
        }
        Ok(Val::from_leaves(&result.ty(), &mut leaves.into_iter()))
    }

    /// The extents of the resulting arrays that every form computes from the operands in the same way. Later code
    /// may need them as constants, and broadcasts more simply if it knows that two are equal.
    fn agreed_shapes(&mut self, forms: &[OpenForm], operands: &[Value]) -> Vec<Vec<Option<Value>>> {
        let mut shapes_of = |form: &OpenForm| -> Vec<Vec<_>> {
            let mut extent = |&extent: &Value| recompute(&mut self.b, &form.b.func, extent, operands, MAX_EXTENT_DEPTH);
            form.shapes.iter().map(|shape| shape.iter().map(&mut extent).collect()).collect()
        };
        let first = shapes_of(&forms[0]);
        if forms[1..].iter().all(|form| shapes_of(form) == first) { first } else { Vec::new() }
    }
}

/// A value of the caller, as a form sees it.
fn as_parameter(caller: &mut Builder, form: &mut Builder, val: &Val, is_forced: bool) -> Val {
    let mut leaf = |value: Value| {
        let ty = caller.ty(value);
        if let Some(bits) = caller.func.bits(value) {
            return if is_forced { form.param(ty) } else { form.constant(ty, bits) };
        }
        let param = form.param(ty);
        if ty.as_array().is_none() {
            form.assume_range(param, caller.range(value));
            return param;
        }
        let shape = caller.shape(value);
        let fixed: Vec<_> = shape.iter().map(|&extent| caller.func.as_int(extent).map(|n| form.int(n))).collect();
        with_extents(form, param, &fixed)
    };
    // A list display is the caller's however few frames the form has.
    fn foreign(ty: &Type) -> Option<Type> {
        let Type::Group(Group::Inner(Inner::ListLiteral(_)), items) = ty else { return None };
        let items = items.iter().map(|item| item.replaced(&mut foreign)).collect();
        Some(Type::Group(Group::Inner(Inner::ListLiteral(0)), items))
    }
    Val::from_leaves(&val.ty().replaced(&mut foreign), &mut val.leaves().into_iter().map(&mut leaf))
        .with_origins_of(val)
}

/// The arrays that a value is sure to hold.
fn arrays_in(b: &Builder, val: &Val) -> Values {
    if val.contains(&|val| matches!(val, Val::Union(..))) {
        return Values::new();
    }
    val.leaves().into_iter().filter(|&leaf| b.ty(leaf).as_array().is_some()).collect()
}

/// The same array, as a view that shows what some of its extents are. It folds away when the form is inlined.
fn with_extents(b: &mut Builder, array: Value, known: &[Option<Value>]) -> Value {
    let shape: Values = b.shape(array).into_iter().zip(known).map(|(own, known)| known.unwrap_or(own)).collect();
    let axes: Vec<_> = (0..shape.len()).map(|axis| b.whole_axis(axis)).collect();
    let layout = b.func.array_ty(array).layout;
    b.view(array, &shape, &axes, layout)
}

/// Makes in the caller a value that a form computes from its parameters alone.
fn recompute(b: &mut Builder, form: &Func, value: Value, operands: &[Value], depth: u32) -> Option<Value> {
    match form.def(value) {
        Def::Const(bits) => Some(b.constant(form.ty(value), bits)),
        Def::Param(_) => form.params().iter().position(|&param| param == value).map(|at| operands[at]),
        Def::Result(id) => {
            let op = &form.ops[id];
            if depth == 0 || op.kind.effect() != Effect::Pure || op.results.len() != 1 {
                return None;
            }
            let args = op.args.iter().map(|&arg| recompute(b, form, arg, operands, depth - 1));
            let args: Values = args.collect::<Option<_>>()?;
            Some(b.value(op.kind.clone(), &args, form.ty(value)))
        }
    }
}

/// Whether an array is a map or a view of one, or will be once the operation that makes it has its form.
pub fn is_expression(module: &Module, func: &Func, array: Value) -> bool {
    let Some(op) = func.def_op(array) else { return false };
    match &op.kind {
        OpKind::Map { .. } => true,
        OpKind::View(_) => is_expression(module, func, op.array()),
        OpKind::Library(operation) => {
            let form = &module.funcs[operation.forms[0].func];
            let End::Jump(_, returned) = &form.regions[form.body].end else { return false };
            op.results.iter().zip(returned).any(|(&result, &own)| result == array && is_expression(module, form, own))
        }
        _ => false,
    }
}
