//! Calls: finding what is meant, binding its arguments, and tracing it in place.

use crate::bytecode::Program;
use crate::trace::flow::loops::Consumer;
use crate::trace::values::display;
use crate::trace::values::strings::has_f_string;
use crate::trace::{Closure, Frame, Keywords, Stop, Traced, Tracer};
use crate::value::{Cell, Inner, Val};
use crate::{CallTarget, CodeObject, Constant, Function, Group, Options, Resolution, Signature, Static, Type};
use oxjit_ir::{Diagnostic, Fault, Mismatch};
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

const MAX_NESTED_CALLS: usize = 100;

impl Tracer<'_> {
    /// `vals` are the callable, perhaps with a filler, and the arguments; `keywords` names the last of those.
    pub fn call_on_stack(&mut self, mut vals: Vec<Val>, keywords: Option<&Constant>) -> Traced {
        vals.retain(|val| !matches!(val, Val::Group(Group::Inner(Inner::Null), _)));
        let names = keywords.map(|names| self.constant(names));
        let names: Vec<_> =
            names.iter().filter_map(Val::items).flat_map(|items| items.iter().filter_map(Val::as_str)).collect();
        let named: Vec<_> = names.iter().copied().cloned().zip(vals.split_off(vals.len() - names.len())).collect();
        self.call(&vals[0], &vals[1..], &named)
    }

    pub fn call(&mut self, callee: &Val, args: &[Val], keywords: &Keywords) -> Traced {
        match callee {
            Val::Union(..) => {
                self.split(std::slice::from_ref(callee), &mut |tracer, vals| tracer.call(&vals[0], args, keywords))
            }
            &Val::Static(Static::DType(dtype)) if keywords.is_empty() => {
                self.split(args, &mut |tracer, args| tracer.cast(dtype, args))
            }
            &Val::Static(Static::Object(object)) => self.call_target(&CallTarget::Object(object), args, keywords),
            Val::Group(Group::Inner(Inner::Method(name)), receiver) => {
                self.call_target(&CallTarget::Method(name.clone()), &[receiver, args].concat(), keywords)
            }
            Val::Group(Group::Inner(Inner::Bound), members) => {
                self.call(&members[0], &[&members[1..], args].concat(), keywords)
            }
            Val::Group(Group::Struct(..), _) if self.host.has_method(&callee.ty(), "__call__")? => self.call_target(
                &CallTarget::Method("__call__".into()),
                &[std::slice::from_ref(callee), args].concat(),
                keywords,
            ),
            Val::Group(Group::Inner(Inner::Exception(None)), _) => {
                Ok(Val::inner(Inner::Exception(None), args.to_vec()))
            }
            Val::Group(Group::Inner(Inner::Closure(closure)), members) => {
                let closure = self.closures[*closure].clone();
                let (defaults, captured) = members.split_at(members.len() - closure.captures());
                let named = defaults.last().and_then(display::as_keywords).unwrap_or_default();
                let defaults = &defaults[..defaults.len() - usize::from(!named.is_empty())];
                let args = self.bind(&closure.program, defaults, &named, args, keywords)?;
                if self.is_recursion(&closure) {
                    return self.call_inner_again(callee, &args);
                }
                self.call_in_place(closure, [&args, captured].concat(), None)
            }
            _ => Err(self.not_callable(callee, args).into()),
        }
    }

    /// Calls what the library has for one of the `operator` module's functions.
    pub fn library_operator(&mut self, name: &'static str, args: &[Val]) -> Traced {
        self.call_target(&CallTarget::Operator(name), args, &[])
    }

    pub fn resolve(&mut self, target: &CallTarget, args: &[Val], keywords: &Keywords) -> Traced<Resolution> {
        let known = |val: &Val| val.known(&self.b);
        let mut named: Vec<_> = keywords.iter().map(|(name, val)| (name.clone(), known(val))).collect();
        if matches!(target, CallTarget::Object(_)) && !self.in_library() {
            named.extend(self.dict_displays(args));
        }
        let key = (target.clone(), args.iter().map(known).collect(), named);
        if let Some(resolution) = self.memory.resolutions.get(&key) {
            return Ok(resolution.clone());
        }
        let resolution = self.host.resolve(target, &key.1, &key.2)?;
        self.memory.resolutions.insert(key, resolution.clone());
        Ok(resolution)
    }

    pub fn call_target(&mut self, target: &CallTarget, args: &[Val], keywords: &Keywords) -> Traced {
        // A container may keep or give back what it is given, so a list display must be a list by then.
        let is_method = !matches!(target, CallTarget::Object(_)) && args.first().is_some_and(Val::is_struct);
        if is_method && args.iter().any(Val::has_display) {
            let args = self.materialise(Val::tuple(args.to_vec()))?;
            return self.call_target(target, args.items().map_or(&[], |args| args), keywords);
        }
        let resolution = self.resolve(target, args, keywords);
        let is_users = matches!(&resolution, Ok(Resolution::Function(function, _)) if !function.library);
        if !is_users && let Some(body) = self.own_builtin(target, args)? {
            return self.call_override(&body, args, keywords);
        }
        // A user's function may test an argument for None itself. Anything else sees one variant at a time.
        let takes_unions = match &resolution {
            Ok(Resolution::Function(function, None)) => !function.specialise,
            Ok(Resolution::Instance(_)) => true,
            Ok(Resolution::Primitive(name)) if &**name == "object.__setattr__" => {
                !matches!(args[..], [Val::Union(..), ..])
            }
            // A list of ints and floats that are told apart must tell them apart too.
            Ok(Resolution::Primitive(name)) if &**name == "list_append" => {
                matches!(args, [Val::List(_), item] if item.ty().has_numbers_apart())
            }
            _ => false,
        };
        let all: Vec<_> = args.iter().chain(keywords.iter().map(|keyword| &keyword.1)).cloned().collect();
        if !takes_unions && all.iter().any(|val| matches!(val, Val::Union(..))) {
            return self.split(&all, &mut |tracer, all| {
                let named: Vec<_> =
                    keywords.iter().map(|keyword| keyword.0.clone()).zip(all[args.len()..].to_vec()).collect();
                tracer.call_target(target, &all[..args.len()], &named)
            });
        }
        let is_for_library = match &resolution {
            Ok(Resolution::Function(function, _)) => function.library,
            other => matches!(other, Err(_) | Ok(Resolution::Unsupported { .. })),
        };
        let is_container = !matches!(target, CallTarget::Object(_)) && !matches!(args.first(), Some(Val::Array(_)));
        // The library hands messages to its own helpers, which only raise them.
        let needs_strings =
            is_for_library || matches!(resolution, Ok(Resolution::Primitive(_) | Resolution::Struct(..)));
        if needs_strings && (is_container || !self.in_library()) && all.iter().any(has_f_string) {
            let all = all.iter().map(|val| self.with_strings(val)).collect::<Traced<Vec<_>>>()?;
            let named: Vec<_> =
                keywords.iter().map(|keyword| keyword.0.clone()).zip(all[args.len()..].to_vec()).collect();
            return self.call_target(target, &all[..args.len()], &named);
        }
        if is_for_library && !is_container && !self.in_library() && all.iter().any(|val| val.unwrapped() != *val) {
            let named: Vec<_> = keywords.iter().map(|(name, val)| (name.clone(), val.unwrapped())).collect();
            return self.call_target(target, &args.iter().map(Val::unwrapped).collect::<Vec<_>>(), &named);
        }
        match (resolution?, target) {
            (Resolution::Function(function, signature), _) => {
                self.note_element_as_array(&function, args);
                if function.library && !self.in_library() && all.iter().any(|val| val.contains(&Val::is_half_array)) {
                    return self.call_with_halves(&function, args, keywords);
                }
                self.call_function(&function, signature.as_ref(), args, keywords)
            }
            (Resolution::Primitive(name), _) => self.primitive(&name, args, keywords),
            (Resolution::Exception, CallTarget::Object(class)) => Ok(Val::inner(Inner::Exception(Some(*class)), all)),
            (Resolution::NamedTuple(fields, defaults), CallTarget::Object(class)) => {
                let defaults: Vec<_> = defaults.iter().map(|default| self.constant(default)).collect();
                let parameters =
                    Parameters { callee: "this namedtuple", names: &fields, positional: fields.len(), rest: false };
                let members = parameters.bind(&defaults, &[], args, keywords)?;
                Ok(Val::Group(Group::Named(*class, fields), members.into()))
            }
            (Resolution::Struct(class, defaults), CallTarget::Object(handle)) => {
                let defaults: Vec<_> = defaults.iter().map(|default| self.constant(default)).collect();
                let callee = &*class.noun;
                let names = &class.fields[..];
                let parameters = Parameters { callee, names, positional: names.len(), rest: false };
                let members = parameters.bind(&defaults, &[], args, keywords)?;
                self.materialise(Val::Group(Group::Struct(*handle, class), members.into()))
            }
            (Resolution::Instance(class), _) => self.construct(&class, args, keywords),
            (Resolution::Unsupported { known_target, advice }, _) => {
                Err(self.unsupported_target(target, &all, known_target, advice).into())
            }
            _ => Err(Diagnostic::internal("a class was given for an operator").into()),
        }
    }

    fn unsupported_target(
        &mut self,
        target: &CallTarget,
        args: &[Val],
        known: bool,
        advice: Option<String>,
    ) -> Box<Diagnostic> {
        let (code, message, help) = match target {
            CallTarget::Object(object) if !known => {
                let message = format!("{} is not supported in compiled code", self.host.describe(*object));
                ("unsupported-function", message, "call it outside the compiled function, and pass its result in")
            }
            CallTarget::Attribute(name) => {
                let message = format!("{}, which has no attribute `{name}` in compiled code", self.subject(&args[0]));
                let help = match args[0] {
                    Val::Scalar(_) => "this is a single element, not an array; pass the whole array instead",
                    _ => "check the spelling, or read it outside the compiled function",
                };
                ("unknown-attribute", message, help)
            }
            CallTarget::Operator(name) => return self.unsupported_operator(name, args),
            CallTarget::Object(object) => {
                let message = format!("{} cannot take {}", self.host.describe(*object), self.describe_all(args));
                ("argument-types", message, "check the arguments' order and types")
            }
            CallTarget::Method(name) => {
                let message = format!("the method `{name}` cannot take {}", self.describe_all(&args[1..]));
                ("argument-types", message, "check the arguments' order and types")
            }
        };
        let fault = match target {
            // What the library cannot call is what its caller gave it.
            CallTarget::Object(_) if !known && !self.in_library() => Fault::Unsupported,
            CallTarget::Object(_) if !known => Fault::TypeMismatch(Mismatch::Operand),
            CallTarget::Attribute(_) => Fault::TypeMismatch(Mismatch::Operand),
            _ => Fault::TypeMismatch(Mismatch::Explained),
        };
        Diagnostic::new(code, message).fault(fault).help(advice.unwrap_or(help.to_owned()))
    }

    pub fn decode(&mut self, code: &Rc<CodeObject>) -> Traced<Rc<Program>> {
        if let Some(program) = self.memory.programs.get(&code.handle) {
            return Ok(program.clone());
        }
        self.limit_code(code)?;
        let program = Rc::new(Program::decode(code.clone(), self.host.dialect())?);
        self.memory.programs.insert(code.handle, program.clone());
        Ok(program)
    }

    pub fn closure_of(&mut self, function: &Function) -> Traced<Closure> {
        let caller = self.options();
        let inherited = Options { locals: Vec::new(), always_inline: false, ..(*caller).clone() };
        let options = match &function.options {
            Some(own) => own.clone(),
            None if function.library => {
                Options { parallel: caller.parallel, zero_division_raises: false, ..Options::default() }
            }
            None => Options { is_in_prange: self.is_in_prange(), ..inherited },
        };
        let free = (0..function.code.freevars.len()).map(|index| Cell::Host(function.scope, index)).collect();
        let program = self.decode(&function.code)?;
        Ok(Closure { program, scope: function.scope, free, options: Rc::new(options), library: function.library })
    }

    pub fn call_function(
        &mut self,
        function: &Function,
        signature: Option<&Signature>,
        args: &[Val],
        keywords: &Keywords,
    ) -> Traced {
        let closure = self.closure_of(function)?;
        let defaults = function.defaults.iter().map(|default| self.variable(default)).collect::<Traced<Vec<_>>>()?;
        let named = function.keyword_defaults.iter().map(|(name, default)| Ok((name.clone(), self.variable(default)?)));
        let named = named.collect::<Traced<Vec<_>>>()?;
        let mut args = self.bind(&closure.program, &defaults, &named, args, keywords)?;
        for (at, arg) in args.iter_mut().enumerate().filter(|_| !function.library) {
            *arg = self.materialise(arg.clone())?;
            if let Some(declared) = signature.and_then(|signature| signature.params.get(at)) {
                *arg = self.pass_as(arg, declared)?;
            }
        }
        let declared = signature.and_then(|signature| signature.result.clone());
        let is_active = self.is_active(&closure);
        if is_active && !function.library {
            args = self.for_recursion(&args)?;
        }
        if function.specialise || closure.program.is_generator() || args.iter().any(Val::has_cells) {
            return self.call_in_place(closure, args, declared);
        }
        let outcome =
            self.attempt(|tracer| tracer.call_specialisation(function.identity, &closure, &args, declared.clone()));
        let Err(Stop::Error(error)) = &outcome else { return outcome };
        let is_constant = |val: &Val| self.known_int(val).is_some();
        let may_work_in_place = match error.fault {
            Fault::Fatal => false,
            Fault::NeedsInlining => true,
            // A constant may be the axis that is wanted, or may rule out the branch that failed.
            Fault::NeedsConstant
            | Fault::NeedsLiteral
            | Fault::Unsupported
            | Fault::Unavailable
            | Fault::TypeMismatch(_) => args.iter().any(|arg| arg.contains(&is_constant)),
        };
        match (may_work_in_place, is_active) {
            (true, false) => self.call_in_place(closure, args, declared),
            (true, true) if error.fault == Fault::NeedsLiteral => {
                let constants = args.iter().flat_map(Val::leaves).map(|leaf| self.b.func.bits(leaf)).collect();
                self.call_specialised_on(constants, function.identity, &closure, &args, declared)
            }
            _ => outcome,
        }
    }

    /// An argument as its declared type. An array is never copied, since the callee may write to it.
    fn pass_as(&mut self, arg: &Val, declared: &Type) -> Traced {
        match (arg, declared) {
            (Val::Array(array), Type::Array(wanted)) if (array.dtype, array.ndim) == (wanted.dtype, wanted.ndim) => {
                Ok(arg.clone())
            }
            (Val::Group(group @ Group::Struct(..), fields), Type::Group(wanted, types)) if group == wanted => {
                let fields = fields.iter().zip(types).map(|(field, ty)| self.pass_as(field, ty));
                Ok(Val::Group(group.clone(), fields.collect::<Traced<_>>()?))
            }
            _ => self.coerce(arg, declared),
        }
    }

    /// One value for each parameter.
    fn bind(
        &mut self,
        program: &Program,
        defaults: &[Val],
        named: &Keywords,
        args: &[Val],
        keywords: &Keywords,
    ) -> Traced<Vec<Val>> {
        let code = &program.code;
        let callee = &format!("`{}`", code.name);
        let names = &code.varnames[..code.argcount + code.kwonlyargcount];
        let is_extra = |keyword: &(Arc<str>, Val)| program.has_varkeywords() && !names.contains(&keyword.0);
        let (extra, keywords): (Vec<_>, Vec<_>) = keywords.iter().cloned().partition(is_extra);
        let unknown = keywords.iter().find(|keyword| !names.contains(&keyword.0));
        if let Some((name, _)) = unknown
            && let Some(near) = self.host.nearest(name, names)
        {
            let error = cannot_bind(callee, format!("has no parameter `{name}`"));
            return Err(error.help(format!("did you mean `{near}`?")).into());
        }
        let parameters = Parameters { callee, names, positional: code.argcount, rest: program.has_varargs() };
        let mut bound = parameters.bind(defaults, named, args, &keywords)?;
        if program.has_varkeywords() {
            bound.push(display::keywords(extra));
        }
        Ok(bound)
    }

    pub fn call_in_place(&mut self, closure: Closure, args: Vec<Val>, declared: Option<Type>) -> Traced {
        if closure.program.is_generator() {
            return Ok(Val::inner(Inner::Generator(self.number_closure(closure)), args));
        }
        self.trace_frame(closure, args, declared, &mut None)
    }

    /// Traces a body into the current region. A generator borrows its `consumer` meanwhile.
    pub fn trace_frame(
        &mut self,
        closure: Closure,
        args: Vec<Val>,
        declared: Option<Type>,
        consumer: &mut Option<Box<Consumer>>,
    ) -> Traced {
        if self.frames.len() >= MAX_NESTED_CALLS {
            return Err(Diagnostic::new("too-deep", format!("calls are nested more than {MAX_NESTED_CALLS} deep"))
                .help("a function that is given an inner function cannot call itself; move that one to the top level of the module")
                .into());
        }
        let program = closure.program.clone();
        let outer_cells = self.state.cells.len();
        let caller = self.b.span;
        let fast_math = self.b.fast_math;
        let cells = self.new_cells(&closure);
        let types: Vec<_> = args.iter().map(Val::ty).collect();
        let outer = self.frames.last().map(|frame| (frame.fingerprint, frame.instr));
        let fingerprint = rustc_hash::FxBuildHasher.hash_one((outer, program.code.handle, types));
        let outcome = self.gather(|tracer, returns| {
            let labels = Vec::new();
            let recent = Vec::new();
            let operands = Vec::new();
            let lent = consumer.take();
            let frame = Frame {
                closure,
                cells,
                first_cell: outer_cells,
                labels,
                returns,
                declared,
                caller,
                fingerprint,
                instr: 0,
                recent,
                operands,
                consumer: lent,
                guard: tracer.unit.guard.clone(),
            };
            tracer.frames.push(frame);
            tracer.state.locals = vec![Val::Unbound; program.variables.len()];
            // The resumable form of a generator finds its arguments in its storage.
            let start = |tracer: &mut Self| if program.is_resumable { Ok(()) } else { tracer.take_arguments(args) };
            let outcome = tracer.run(|tracer| tracer.at_instr(0, start).map(|()| Some(0)));
            *consumer = tracer.frames.pop().and_then(|frame| frame.consumer);
            outcome
        });
        (self.b.span, self.b.fast_math) = (caller, fast_math);
        self.state.cells.truncate(outer_cells);
        outcome
    }

    /// Starts the current call. Any cells that its closure has captured follow the arguments.
    pub fn take_arguments(&mut self, mut args: Vec<Val>) -> Traced<()> {
        args.iter().try_for_each(|arg| self.limit_value(arg))?;
        self.make_boxes(&args)?;
        let captured = args.split_off(args.len() - self.frame().closure.captures());
        self.restore_captures(&captured)?;
        for (variable, mut arg) in args.into_iter().enumerate() {
            if let Some(named) = display::as_keywords(&arg)
                && !self.in_library()
                && !self.program().is_only_passed_on(variable)
            {
                arg = self.settings(named)?;
            }
            let stored = self.store(variable, arg)?;
            self.note_parameter(variable, &stored);
        }
        Ok(())
    }
}

fn cannot_bind(callee: &str, problem: String) -> Box<Diagnostic> {
    Diagnostic::new("argument-count", format!("{callee} {problem}")).mismatch(Mismatch::Binding(problem))
}

struct Parameters<'a> {
    callee: &'a str,
    names: &'a [Arc<str>],
    /// How many of the names can be passed by position.
    positional: usize,
    /// Whether there is a `*args`, which is bound last.
    rest: bool,
}

impl Parameters<'_> {
    fn bind(&self, defaults: &[Val], named_defaults: &Keywords, args: &[Val], keywords: &Keywords) -> Traced<Vec<Val>> {
        let fail = |problem: String| {
            let grouping =
                if args.len() > self.positional { "; several values for one go in a tuple or list" } else { "" };
            let help = format!("its parameters are ({}){grouping}", self.names.join(", "));
            Stop::from(cannot_bind(self.callee, problem).help(help))
        };
        let (given, extra) = args.split_at(args.len().min(self.positional));
        if !extra.is_empty() && !self.rest {
            let most = self.positional;
            let plural = if self.positional == 1 { "" } else { "s" };
            return Err(fail(format!("takes at most {most} positional argument{plural}, but got {}", args.len())));
        }
        let mut bound: Vec<_> = (0..self.names.len()).map(|at| given.get(at)).collect();
        for (name, val) in keywords {
            let at = self
                .names
                .iter()
                .position(|own| own == name)
                .ok_or_else(|| fail(format!("has no parameter `{name}`")))?;
            if bound[at].replace(val).is_some() {
                return Err(fail(format!("got two values for `{name}`")));
            }
        }
        let default = |at: usize| {
            let named = named_defaults.iter().find(|default| default.0 == self.names[at]).map(|default| &default.1);
            named.or_else(|| defaults.get((at + defaults.len()).checked_sub(self.positional)?))
        };
        let value = |(at, val): (usize, Option<&Val>)| {
            val.or_else(|| default(at)).cloned().ok_or_else(|| fail(format!("needs a value for `{}`", self.names[at])))
        };
        bound.into_iter().enumerate().map(value).chain(self.rest.then(|| Ok(Val::tuple(extra.to_vec())))).collect()
    }
}
