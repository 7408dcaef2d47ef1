//! Compiles a function once for each set of argument types, as an IR function of its own.

use crate::trace::{Closure, Stop, Traced, Tracer, Unit};
use crate::value::{Cell, Inner, Val};
use crate::{Group, Handle, Options, Type};
use oxjit_ir::{Builder, Diagnostic, Fault, Func, FuncId, OpKind, Values};
use std::rc::Rc;

const MAX_NESTED_SPECIALISATIONS: usize = 100;
const MAX_ROUNDS: usize = 16;

#[derive(PartialEq)]
struct Key {
    function: Handle,
    /// Where an inner function finds the variables that it shares.
    free: Vec<Cell>,
    params: Vec<Type>,
    /// For `literally`, the bits of each leaf of the arguments that is built into the code. Usually there are none.
    constants: Vec<Option<u64>>,
    declared: Option<Type>,
    options: Rc<Options>,
    /// Called inside a `try`, so it returns its exceptions.
    catches: bool,
    /// The library has other bodies for code that is differentiated.
    differentiation: String,
}

pub struct Specialisation {
    key: Key,
    id: FuncId,
    /// None if it never returns, or while it is being traced and no `return` has been seen.
    result: Option<Type>,
    is_done: bool,
    is_recursive: bool,
}

impl Tracer<'_> {
    pub fn call_specialisation(
        &mut self,
        function: Handle,
        closure: &Closure,
        args: &[Val],
        declared: Option<Type>,
    ) -> Traced {
        self.call_specialised_on(Vec::new(), function, closure, args, declared)
    }

    pub fn call_specialised_on(
        &mut self,
        constants: Vec<Option<u64>>,
        function: Handle,
        closure: &Closure,
        args: &[Val],
        declared: Option<Type>,
    ) -> Traced {
        let params = args.iter().map(Val::ty).collect();
        let catches = self.unit.guard.is_some();
        let free = if function == closure.program.code.handle { closure.free.clone() } else { Vec::new() };
        let (options, differentiation) = (closure.options.clone(), self.differentiation.clone());
        let key = Key { function, free, params, constants, declared, options, catches, differentiation };
        let at = match self.specialisations.iter().position(|old| old.key == key) {
            Some(at) => at,
            None => self.specialise(key, closure)?,
        };
        if catches && !self.specialisations[at].is_done {
            self.b.check_stack();
        }
        let callee = &mut self.specialisations[at];
        callee.is_recursive |= !callee.is_done;
        let id = callee.id;
        let result = callee.result.clone();
        let is_known = callee.is_done || callee.result.is_some();
        let leaves: Values = args.iter().flat_map(Val::leaves).collect();
        let tys = result.as_ref().map(Type::leaves).unwrap_or_default();
        let results = if is_known { self.b.op(OpKind::Call(id), &leaves, &tys) } else { Values::new() };
        let Some(result) = result else {
            self.b.seal();
            return Err(Stop::Diverges);
        };
        self.unless_raised(Val::from_leaves(&result, &mut results.into_iter()))
    }

    /// Whether this is a function that the entry's own calls.
    pub fn in_helper(&self) -> bool {
        self.specialisations.iter().filter(|each| !each.is_done).count() > 1
    }

    /// A recursive call sees the result type of the round before, until that stops changing.
    fn specialise(&mut self, key: Key, closure: &Closure) -> Traced<usize> {
        let name = &closure.program.code.name;
        let unstable = |what: &str| {
            Diagnostic::new("unstable-type", format!("`{name}` {what}"))
                .help("a tuple's length and an array's number of dimensions are part of its type; keep them fixed")
        };
        if self.specialisations.iter().filter(|old| !old.is_done).count() >= MAX_NESTED_SPECIALISATIONS {
            return Err(unstable("is reached through too many calls with new argument types").into());
        }
        let at = self.specialisations.len();
        let id = self.module.funcs.push(Func::new(name));
        let result = key.declared.clone();
        self.specialisations.push(Specialisation { key, id, result, is_done: false, is_recursive: false });
        for _ in 0..MAX_ROUNDS {
            let (func, result) = self.trace_function(at, closure).inspect_err(|_| self.specialisations.truncate(at))?;
            let own = &mut self.specialisations[at];
            if !own.is_recursive || (result == own.result && result.is_some()) {
                (own.result, own.is_done) = (result, true);
                self.module.funcs[id] = func;
                return Ok(at);
            }
            own.result = result.or(Some(Type::NONE));
            self.specialisations.truncate(at + 1);
        }
        self.specialisations.truncate(at);
        Err(unstable("returns a new type at each depth of its recursion").into())
    }

    fn trace_function(&mut self, at: usize, closure: &Closure) -> Traced<(Func, Option<Type>)> {
        let own = &self.specialisations[at];
        let params = own.key.params.clone();
        let declared = own.key.declared.clone();
        let mut constants = own.key.constants.clone().into_iter();
        let so_far = own.result.clone();
        let catches = own.key.catches;
        let outer_builder = std::mem::replace(&mut self.b, Builder::new(&closure.program.code.name));
        let outer = (
            std::mem::replace(&mut self.unit, Unit::new()),
            std::mem::take(&mut self.frames),
            std::mem::take(&mut self.state),
        );
        let mut leaf = |ty| {
            let param = self.b.param(ty);
            constants.next().flatten().map_or(param, |bits| self.b.constant(ty, bits))
        };
        let mut param = |ty: &Type| Val::from_leaves(ty, &mut ty.leaves().into_iter().map(&mut leaf));
        let args = params.iter().map(&mut param).collect();
        let outcome = self
            .returning_exceptions(catches, |tracer| tracer.trace_frame(closure.clone(), args, declared, &mut None))
            .and_then(|val| self.give_back(&val, so_far.as_ref(), closure));
        let inner = std::mem::replace(&mut self.b, outer_builder);
        (self.unit, self.frames, self.state) = outer;
        let result = match outcome {
            Ok(result) => Some(result),
            Err(Stop::Diverges) => so_far,
            Err(Stop::Error(mut error)) => {
                error.trace.extend(self.memory.sources.trace(self.b.span));
                return Err(error.into());
            }
            Err(restart) => return Err(restart),
        };
        let mut func = inner.finish(result.as_ref().map(Type::leaves).unwrap_or_default());
        func.always_inline = closure.options.always_inline;
        Ok((func, result))
    }

    fn give_back(&mut self, val: &Val, so_far: Option<&Type>, closure: &Closure) -> Traced<Type> {
        if val.has_cells() {
            return Err(cannot_return(val, closure).into());
        }
        let ty = so_far.map_or(val.ty(), |so_far| so_far.join(&val.ty()));
        let leaves = self.widen(val, &ty)?.leaves();
        self.b.jump(self.b.func.body, &leaves);
        Ok(ty)
    }
}

pub fn is_internal(val: &Val) -> bool {
    val.ty().contains(&|ty| matches!(ty, Type::Group(Group::Inner(inner), _) if !matches!(inner, Inner::Undecided(_))))
}

pub fn cannot_return(val: &Val, closure: &Closure) -> Box<Diagnostic> {
    let code = &closure.program.code;
    let mut error = Diagnostic::new(
        "cannot-return",
        format!("`{}` returns {}, which cannot leave compiled code", code.name, val.ty()),
    )
    .fault(Fault::NeedsInlining)
    .help("return numbers, arrays, tuples or lists");
    error.trace.push(code.location(code.bytes.len() - 2));
    error
}
