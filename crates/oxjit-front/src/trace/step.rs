//! One instruction at a time: the stack, variables and constants.

use super::calls::closures::Outliving;
use super::flow::join::without_variant;
use super::values::display::keywords;
use super::{Stop, Traced, Tracer};
use crate::Entry;
use crate::bytecode::{Container, Instr, unsupported, unsupported_assignment};
use crate::value::{Cell, Inner, Val};
use crate::{ArrayType, CallTarget, Constant, Group, Static};
use oxjit_ir::numeric::{Array, Scalar};
use oxjit_ir::{Compare, Diagnostic, Fault, Mismatch, OpKind, Site, Ty, Value, Values};
use std::sync::Arc;

const NAMES_REMEMBERED: usize = 16;

impl Tracer<'_> {
    /// Runs `trace` as the work of an instruction, so that its operations and errors point at the source.
    pub(super) fn at_instr<T>(&mut self, at: usize, trace: impl FnOnce(&mut Self) -> Traced<T>) -> Traced<T> {
        let frame = self.frame_mut();
        frame.instr = at;
        frame.operands.clear();
        let closure = &frame.closure;
        let caller = frame.caller;
        let location = (!closure.library).then(|| closure.program.code.location(closure.program.instrs[at].1));
        self.b.fast_math = closure.options.fast_math;
        let span = location.map_or(caller, |location| self.memory.sources.span(location, caller));
        self.b.span = span;
        self.count_step()?;
        let mut outcome = self.under(self.guard_at(at), trace);
        if let Err(Stop::Error(error)) = &mut outcome {
            let is_deeper = |error: &Diagnostic| error.trace.len() > self.memory.sources.trace(span).len();
            if error.trace.is_empty() {
                error.trace = self.memory.sources.trace(span);
                self.blame_instruction(error);
            } else if self.frame().instr == at && !self.in_library() && is_deeper(error) {
                self.note_origins(error);
            }
        }
        outcome
    }

    pub(super) fn pop(&mut self) -> Val {
        let val = self.state.stack.pop().unwrap_or(Val::Unbound);
        if !self.in_library() {
            self.frame_mut().operands.push(val.clone());
        }
        val
    }

    fn pop_many(&mut self, count: usize) -> Vec<Val> {
        let mut vals: Vec<_> = (0..count).map(|_| self.pop()).collect();
        vals.reverse();
        vals
    }

    fn pop_array<const N: usize>(&mut self) -> [Val; N] {
        let mut vals = std::array::from_fn(|_| self.pop());
        vals.reverse();
        vals
    }

    /// Traces an instruction that does not jump within the function.
    pub(super) fn step(&mut self, instr: Instr) -> Traced<()> {
        let program = self.program();
        let depth = self.state.stack.len();
        let code = &program.code;
        let pushed = match instr {
            Instr::Copy(1) if !self.in_library() => {
                // Both targets in `a = d[k] = []` must get the same list, or the same iterator.
                let top = self.pop();
                let top = self.materialise(top)?;
                let top = self.positioned(&top)?;
                self.state.stack.push(top.clone());
                top
            }
            Instr::Copy(down) => self.state.stack[depth - down].clone(),
            Instr::Catch => self.state.stack[depth - 1].clone(),
            Instr::PushHandled => self.handled()?,
            Instr::PushInt(value) => self.int(value),
            Instr::PushBool(value) => self.bool(value),
            Instr::PushEmptyString => Val::Static(Static::Str("".into())),
            Instr::PushNull => Val::inner(Inner::Null, []),
            Instr::PushNone => Val::NONE,
            Instr::PushAssertionError => Val::inner(Inner::Exception(None), []),
            Instr::Constant(index) => self.constant(&code.constants[index]),
            Instr::Load(variable) => {
                let val = self.load(variable)?;
                self.named(&program.variables[variable], val)
            }
            Instr::Shadow(variable) => self.renew_box(variable).map(|()| Val::inner(Inner::Null, []))?,
            Instr::LoadCell(variable) => Val::inner(self.frame().cells[variable].map_or(Inner::Null, Inner::Cell), []),
            Instr::LoadGlobal(name) => {
                let val = self.global(&code.names[name])?;
                self.named(&code.names[name], val)
            }
            Instr::LoadAttribute(name) => {
                let owner = self.pop();
                let val = self.attribute(&owner, &code.names[name])?;
                match self.name_of(&owner).filter(|_| !self.in_library() && !matches!(val, Val::Static(_))) {
                    Some(owner) => self.named(&format!("{owner}.{}", code.names[name]).into(), val),
                    None => val,
                }
            }
            Instr::Import(name) => {
                let [level, names] = self.pop_array();
                let importer = Val::Static(Static::Object(self.frame().closure.scope));
                let name = Val::Static(Static::Str(code.names[name].clone()));
                self.evaluate_support("load", &[importer, name, names, level])?
            }
            Instr::Truth => {
                let val = self.pop();
                Val::bool(self.truth(&val)?)
            }
            Instr::IsSequence => {
                let val = self.pop();
                self.split(&[val], &mut |tracer, vals| {
                    let is_list = matches!(vals[0], Val::List(_) | Val::Group(Group::Range { .. }, _));
                    Ok(tracer.bool(is_list || vals[0].items().is_some()))
                })?
            }
            Instr::Length => {
                let val = self.pop();
                self.call_support("len", &[val])?
            }
            Instr::Matches => {
                let [classes, exception] = self.pop_array();
                Val::bool(self.matches(&exception, &classes)?)
            }
            Instr::MatchClass(count) => {
                let [subject, class, names] = self.pop_array();
                let count = self.int(count as i64);
                self.call_target(&CallTarget::Method("__match__".into()), &[subject, class, count, names], &[])?
            }
            Instr::Enter { fillers, start } => {
                let manager = self.pop();
                let has_run = self.enter(&manager, fillers, start)?;
                self.bool(has_run)
            }
            Instr::Infix { op, in_place } => {
                let [a, b] = self.pop_array();
                self.infix(op, in_place, &a, &b)?
            }
            Instr::Prefix(op) => {
                let val = self.pop();
                self.prefix(op, &val)?
            }
            Instr::Is => {
                let [a, b] = self.pop_array();
                Val::bool(self.is_same(&a, &b)?)
            }
            Instr::In => {
                let [item, container] = self.pop_array();
                self.contains(&container, &item)?
            }
            Instr::GetItem => {
                let [container, index] = self.pop_array();
                self.get_item(&container, &index)?
            }
            Instr::BuildTuple(count) => Val::tuple(self.pop_many(count)),
            Instr::BuildList(count) => Val::inner(Inner::ListLiteral(self.frames.len()), self.pop_many(count)),
            Instr::BuildSlice(count) => {
                Val::Group(Group::Slice, self.pop_many(count).into_iter().chain([Val::NONE]).take(3).collect())
            }
            Instr::BuildSet(count) => {
                let items = self.pop_many(count);
                self.build_set(items)?
            }
            Instr::BuildDict { count, keys_last, is_keywords } => {
                let items = match keys_last.then(|| self.pop()).as_ref().and_then(Val::items) {
                    Some(keys) => keys.iter().cloned().zip(self.pop_many(count)).map(Into::into).collect(),
                    None => self.pop_many(2 * count).as_chunks().0.to_vec(),
                };
                self.build_dict(items, is_keywords)?
            }
            Instr::MergeKeywords => {
                let [some, more] = self.pop_array();
                keywords([self.keyword_arguments(&some)?, self.keyword_arguments(&more)?].concat())
            }
            Instr::Format { conversion, has_spec } => {
                let spec = has_spec.then(|| self.pop());
                let val = self.pop();
                self.format_part(val, conversion, spec)?
            }
            Instr::BuildString(count) => {
                let parts = self.pop_many(count);
                self.text(&parts)?
            }
            Instr::ListToTuple => {
                let list = self.pop();
                self.as_tuple(&list)?
            }
            Instr::Call { count, keywords } => {
                let vals = self.pop_many(count + 2);
                self.call_on_stack(vals, keywords.map(|names| &code.constants[names]))?
            }
            Instr::CallWithTuple => {
                let [first, second, args, named] = self.pop_array();
                let filler = Val::inner(Inner::Null, []);
                let named = if named == filler { Vec::new() } else { self.keyword_arguments(&named)? };
                let callee = if first == filler { second } else { first };
                self.split(&[callee, args], &mut |tracer, vals| tracer.call_spreading(&vals[0], &vals[1], &named))?
            }
            Instr::MakeFunction { defaults, keyword_defaults, annotations, cells } => {
                let body = self.pop();
                let [cells, _, named, defaults] =
                    [cells, annotations, keyword_defaults, defaults].map(|present| present.then(|| self.pop()));
                let defaults = defaults.iter().filter_map(Val::items).flat_map(|items| items.to_vec());
                self.make_closure(&body, cells, Some(Val::tuple(defaults.chain(named))))?
            }
            Instr::Yield => {
                let item = self.pop();
                self.yield_value(item)?;
                Val::NONE
            }
            _ => return self.step_without_result(instr),
        };
        if !matches!(instr, Instr::Load(_) | Instr::Copy(_)) {
            self.limit_value(&pushed)?;
        }
        self.state.stack.push(pushed);
        Ok(())
    }

    fn step_without_result(&mut self, instr: Instr) -> Traced<()> {
        let depth = self.state.stack.len();
        match instr {
            Instr::Pop => _ = self.state.stack.pop(),
            Instr::Swap(down) => self.state.stack.swap(depth - 1, depth - down),
            Instr::Store(variable) => {
                let val = self.pop();
                let stored = self.store(variable, val)?;
                self.note_type(&self.program().variables[variable], &stored);
            }
            Instr::Delete(variable) => self.set_variable(variable, Val::Unbound)?,
            Instr::StoreAttribute(name) => {
                let [val, owner] = self.pop_array();
                match (&owner, &self.program().code.names[name]) {
                    (Val::Array(_), name) if &**name == "shape" => self.set_shape(&owner, val)?,
                    (_, name) => self.set_attribute(&owner, name, val)?,
                }
            }
            Instr::SetItem => {
                let [val, container, index] = self.pop_array();
                self.set_item(&container, &index, &val)?;
            }
            Instr::DeleteItem => {
                let operands: [_; 2] = self.pop_array();
                self.library_operator("delitem", &operands)?;
            }
            Instr::Add(kind, down) => {
                let item = self.pop_many(if kind == Container::Dict { 2 } else { 1 });
                let at = depth - item.len() - down;
                self.state.stack[at] = self.add_to(kind, self.state.stack[at].clone(), &item)?;
            }
            Instr::Extend(kind, down) => {
                let mut items = self.pop();
                let at = depth - 1 - down;
                if kind == Container::List
                    && !matches!(items, Val::Union(..))
                    && self.program().extends_arguments(self.frame().instr)
                {
                    items = Val::tuple(self.spread_items(&items)?);
                }
                self.state.stack[at] = self.extend_display(kind, self.state.stack[at].clone(), items)?;
            }
            Instr::Unpack { count, rest } => {
                let val = self.pop();
                let mut unpack = |tracer: &mut Self, vals: &[Val]| match rest {
                    None => tracer.unpack(&vals[0], count).map(Val::tuple),
                    Some(at) => tracer.unpack_with_rest(&vals[0], count, at),
                };
                let items = self.split(&[val], &mut unpack)?;
                self.state.stack.extend(items.items().into_iter().flat_map(|items| items.iter().rev().cloned()));
            }
            Instr::Return => {
                let val = self.pop();
                let val = self.settled(val)?;
                let val = self.closed(&val, Outliving::Return)?;
                let val = match self.frame().declared.clone() {
                    Some(declared) => match self.coerce(&val, &declared) {
                        Err(Stop::Error(error)) if error.fault == Fault::TypeMismatch(Mismatch::Conversion) => {
                            Err(self.wrong_result(&val, &declared))?
                        }
                        outcome => outcome?,
                    },
                    None => val,
                };
                self.note_type("return", &val);
                self.depart_with(self.frame().returns, val);
            }
            Instr::Raise => {
                let exception = self.pop();
                self.raise(&exception)?;
            }
            Instr::IsAt(_) | Instr::Restore(_) | Instr::Suspend(_) | Instr::Iterate | Instr::Advance => {
                self.resumable_step(instr)?
            }
            Instr::StoreGlobal => return Err(unsupported_assignment("a global variable").into()),
            Instr::Unsupported(construct) => return Err(unsupported(construct).into()),
            _ => return Err(Diagnostic::internal(format!("{instr:?} reached the wrong place")).into()),
        }
        Ok(())
    }

    fn named(&mut self, name: &Arc<str>, val: Val) -> Val {
        if !self.in_library() && !name.starts_with('.') {
            let recent = &mut self.frame_mut().recent;
            recent.drain(..recent.len().saturating_sub(NAMES_REMEMBERED));
            recent.push((name.clone(), val.clone()));
            if self.is_in_prange() || (self.memory.entry == Entry::Kernel && matches!(val, Val::Array(_))) {
                self.name_values(name, &val);
            }
        }
        val
    }

    /// Names a view after the array that it is taken from.
    pub(super) fn named_after(&mut self, array: &Val, view: Val) -> Val {
        match self.name_of(array).filter(|_| *array != view) {
            Some(name) => self.named(&format!("{name}[...]").into(), view),
            None => view,
        }
    }

    fn global(&mut self, name: &str) -> Traced {
        let constant = self.host.global(self.frame().closure.scope, name)?;
        self.variable(&constant)
    }

    pub(super) fn load(&mut self, variable: usize) -> Traced {
        let val = match self.frame().cells[variable] {
            None => self.state.locals[variable].clone(),
            Some(Cell::Traced(cell)) => self.state.cells.get(cell).cloned().unwrap_or(Val::Unbound),
            Some(Cell::Captured | Cell::Itself) => {
                return Err(Diagnostic::internal("a call has no cell for a capture").into());
            }
            Some(Cell::Host(scope, index)) => {
                self.host.captured(scope, index)?.map_or(Ok(Val::Unbound), |captured| self.variable(&captured))?
            }
        };
        let unbound = |tracer: &Self| {
            let name = &tracer.program().variables[variable];
            Site::plain("UnboundLocalError", format!("variable '{name}' is read before it is assigned on this path"))
        };
        if let Some(boxed) = self.box_of(variable) {
            let is_bound = self.is_filled(&boxed);
            self.b.check(is_bound, unbound(self), &[]);
            let first = self.b.int(0);
            return self.list_item(&boxed, first);
        }
        // Published code returns such items, for callers that ignore them.
        let frame = self.frame();
        let gives_none = || frame.declared.is_none() && frame.closure.program.is_returned_item(frame.instr);
        match &val {
            Val::Unbound if gives_none() => Ok(Val::NONE),
            Val::Union(_, variants) if variants.contains(&Val::Unbound) && gives_none() => {
                let or_none = |val: &Val| if *val == Val::Unbound { Val::NONE } else { val.clone() };
                self.split(&[val], &mut |_, vals| Ok(or_none(&vals[0])))
            }
            Val::Unbound => {
                self.b.raise(unbound(self), &[]);
                Err(Stop::Diverges)
            }
            Val::Union(tag, variants)
                if let Some(gone) = variants.iter().position(|variant| *variant == Val::Unbound) =>
            {
                let is_bound = self.b.compare_int(Compare::Ne, *tag, gone as i64);
                self.b.check(is_bound, unbound(self), &[]);
                Ok(without_variant(&mut self.b, *tag, variants, gone))
            }
            _ => Ok(val),
        }
    }

    /// Assigns a variable, giving the value as it is kept.
    pub(super) fn store(&mut self, variable: usize, val: Val) -> Traced {
        let options = self.options();
        let name = &self.program().variables[variable];
        let val = self.settled(val)?;
        let val = self.positioned_for(variable, val)?;
        let val = match options.locals.iter().find(|declared| declared.0 == *name) {
            Some((_, ty)) => self.coerce(&val, ty)?,
            None => val,
        };
        self.set_variable(variable, val.clone())?;
        Ok(val)
    }

    pub(super) fn set_variable(&mut self, variable: usize, val: Val) -> Traced<()> {
        if let Some(boxed) = self.box_of(variable) {
            return self.set_boxed(&boxed, &val);
        }
        let val = match self.frame().cells[variable] {
            // A caller's variable outlasts the cells of the calls since.
            Some(Cell::Traced(cell)) if cell < self.frame().first_cell => {
                let end = self.end_of_call_with(cell);
                self.closed(&val, Outliving::From(end))?
            }
            _ => val,
        };
        self.set_slot(variable, val)
    }

    /// Replaces what the state has for a variable, which may be its box.
    pub(super) fn set_slot(&mut self, variable: usize, val: Val) -> Traced<()> {
        match self.frame().cells[variable] {
            None => self.state.locals[variable] = val,
            Some(Cell::Traced(cell)) if cell < self.state.cells.len() => self.state.cells[cell] = val,
            Some(_) => return Err(unsupported_assignment("a variable captured from ordinary Python").into()),
        }
        Ok(())
    }

    pub(super) fn constant(&mut self, constant: &Constant) -> Val {
        match constant {
            Constant::Static(value) => Val::Static(value.clone()),
            &Constant::Scalar { dtype, weak, bits } => {
                let parts = bits[..dtype.element().parts.into()].iter();
                let parts: Values = parts.map(|&bits| self.b.constant(Ty::Scalar(dtype.lane()), bits)).collect();
                Val::Scalar(Scalar::from_parts(dtype, &parts).weak_if(weak))
            }
            Constant::Group(group, members) => {
                Val::Group(group.clone(), members.iter().map(|c| self.constant(c)).collect())
            }
            Constant::Held { object, .. } => Val::Static(Static::Object(*object)),
            Constant::Identity(_) if !self.memory.entry.is_on_host() => self.int(0),
            Constant::Identity(address) => {
                let address = self.symbol(*address, Ty::PTR);
                Val::int(self.b.cast(oxjit_ir::Cast::Bits, address, oxjit_ir::Lane::I64))
            }
            Constant::Register(register) => Val::int(self.b.register(*register)),
            Constant::Array { ty, owner, data, shape, strides } => {
                self.memory.constants.push((*data, ty.bytes_covered(shape, strides)));
                let mut fields: Values = [self.symbol(*owner, Ty::OBJECT), self.symbol(*data, Ty::PTR)][..].into();
                fields.extend(shape.iter().chain(strides).map(|&field| self.b.int(field)));
                let ArrayType { dtype, ndim, layout, writable } = *ty;
                Val::Array(Array { value: self.b.assemble(&fields, ty.machine()), dtype, ndim, layout, writable })
            }
            Constant::List(item, address) => Val::from_leaves(
                &crate::Type::List(Box::new(item.clone())),
                &mut [self.symbol(*address, Ty::OBJECT)].into_iter(),
            ),
            Constant::Code(code) => {
                self.memory.codes.insert(code.handle, code.clone());
                Val::inner(Inner::Code(code.handle), [])
            }
        }
    }

    pub(super) fn symbol(&mut self, address: usize, ty: Ty) -> Value {
        if address == 0 {
            return self.b.constant(ty, 0);
        }
        let name = self.symbol_name(address);
        self.b.value(OpKind::Symbol(name), &[], ty)
    }

    /// Code holds no addresses, only names for the linker to fill in.
    pub(super) fn symbol_name(&mut self, address: usize) -> Arc<str> {
        let index = self.symbols.iter().position(|symbol| symbol.1 == address).unwrap_or_else(|| {
            self.symbols.push((format!("oxjit_constant_{}", self.symbols.len()), address));
            self.symbols.len() - 1
        });
        self.symbols[index].0.as_str().into()
    }
}
