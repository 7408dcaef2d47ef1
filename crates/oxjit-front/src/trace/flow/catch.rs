//! `try`. Inside one, a failed check jumps to the handler, with the variables as they were and the exception as a
//! value. A function that is called there is compiled again, to return its exceptions. Other code pays nothing.

use super::join::without_variant;
use crate::bytecode::{BlockId, unsupported};
use crate::trace::{State, Stop, Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{Group, Handle, Static};
use oxjit_ir::numeric::Scalar;
use oxjit_ir::{
    Argument, Cast, Catcher, Compare, DType, Diagnostic, Exception, Lane, Mismatch, Piece, RegionId, Site, Value,
};
use std::rc::Rc;
use std::sync::Arc;

/// The handler in force, and how to make the state that it starts with.
#[derive(Clone)]
pub struct Guard {
    label: RegionId,
    /// The live locals and the stack of the handler's frame, as they were when its instruction began. Each check keeps
    /// a copy until the handler is traced, so the other locals are left out.
    frame: State,
    /// Which variables those locals are.
    live: Vec<usize>,
    cells: usize,
    /// Set while that frame loops over a generator: its locals go on changing, among the cells from here on.
    parked_at: Option<usize>,
}

fn as_raised(val: &Val) -> Option<(&Arc<Site>, &[Val])> {
    if let Val::Group(Group::Inner(Inner::Raised(site)), members) = val { Some((site, members)) } else { None }
}

fn variants(val: &Val) -> &[Val] {
    if let Val::Union(_, variants) = val { variants } else { std::slice::from_ref(val) }
}

/// A handler's variable has a type for each site in the `try`, whatever its class, so this waits for run time.
fn unreadable(construct: &str) -> Box<Diagnostic> {
    unsupported(construct).mismatch(Mismatch::Explained)
}

fn is_raised(val: &Val) -> bool {
    variants(val).iter().all(|variant| as_raised(variant).is_some())
}

impl Tracer<'_> {
    /// The guard for an instruction of the current frame.
    pub fn guard_at(&self, at: usize) -> Option<Rc<Guard>> {
        let frame = self.frame();
        let state = &self.state;
        let program = &frame.closure.program;
        let own = program.handlers[at].and_then(|handler| {
            let block = program.block_of(handler.start);
            let label = frame.labels.iter().rfind(|label| label.0 == block)?.1;
            let stack = state.stack.get(..handler.depth)?.to_vec();
            let live = program.blocks[block].live_variables();
            let locals = live.iter().map(|&variable| state.locals.get(variable).cloned().unwrap_or(Val::Unbound));
            let frame = State { locals: locals.collect(), stack, cells: Vec::new() };
            Some(Rc::new(Guard { label, frame, live, cells: state.cells.len(), parked_at: None }))
        });
        own.or_else(|| frame.guard.clone())
    }

    /// Puts the live locals that have reached a handler back among the others.
    pub fn start_handler(&mut self, block: BlockId) {
        let program = self.program();
        let arrived = std::mem::replace(&mut self.state.locals, vec![Val::Unbound; program.variables.len()]);
        for (variable, val) in program.blocks[block].live_variables().into_iter().zip(arrived) {
            self.state.locals[variable] = val;
        }
    }

    /// Runs `trace` with its failures going to the guard's handler.
    pub fn under<T>(&mut self, guard: Option<Rc<Guard>>, trace: impl FnOnce(&mut Self) -> T) -> T {
        let catcher = guard.as_ref().map(|guard| {
            self.departures.push(guard.state(&self.state.cells));
            Catcher { label: guard.label, ticket: self.b.int(self.departures.len() as i64 - 1) }
        });
        let outer = (std::mem::replace(&mut self.unit.guard, guard), std::mem::replace(&mut self.b.catcher, catcher));
        let outcome = trace(self);
        (self.unit.guard, self.b.catcher) = outer;
        outcome
    }

    /// The guard for a generator that the current frame is about to loop over.
    pub fn generator_guard(&self, parked_at: usize) -> Option<Rc<Guard>> {
        let guard = self.unit.guard.as_ref()?;
        let is_own = self.frame().guard.as_ref().is_none_or(|inherited| !Rc::ptr_eq(inherited, guard));
        Some(if is_own { Rc::new(Guard { parked_at: Some(parked_at), ..(**guard).clone() }) } else { guard.clone() })
    }

    /// The exception of a check that has jumped with its number and its values.
    pub fn caught(&mut self, number: Value, values: &[Value]) -> Val {
        let (site, span) = self.b.caught[self.b.func.as_int(number).unwrap_or(0) as usize].clone();
        let span = self.memory.sources.called_from(span, self.unit.called_at);
        let origins = self.memory.origins.entry(site.clone()).or_default();
        let origin = origins.iter().position(|&old| old == span).unwrap_or_else(|| {
            origins.push(span);
            origins.len() - 1
        });
        let origin = self.b.int(origin as i64);
        Val::inner(Inner::Raised(site), [&[origin], values].concat().into_iter().map(Val::int))
    }

    /// Raises a caught exception again, from where it first came. Does nothing to any other value.
    pub fn raise_again(&mut self, val: &Val) -> Traced<()> {
        if let Some(guard) = self.unit.guard.clone().filter(|_| is_raised(val)) {
            let mut state = guard.state(&self.state.cells);
            state.stack.push(val.clone());
            let current = std::mem::replace(&mut self.state, state);
            self.depart(guard.label);
            self.state = current;
            return Err(Stop::Diverges);
        }
        let Some((site, _)) = as_raised(val) else { return Ok(()) };
        let leaves = val.leaves();
        let origins = self.memory.origins[site].clone();
        for (origin, span) in origins.into_iter().enumerate().rev() {
            let passes = if origin == 0 {
                self.b.bool(false)
            } else {
                self.b.compare_int(Compare::Ne, leaves[0], origin as i64)
            };
            self.b.span = span;
            self.b.check(passes, site.clone(), &leaves[1..]);
        }
        self.b.seal();
        Err(Stop::Diverges)
    }

    /// The exception of the innermost handler that is running.
    pub fn handled(&mut self) -> Traced {
        let handled = self.state.stack.iter().rfind(|val| is_raised(val)).cloned();
        if handled.is_none() && self.frames.len() == 1 && !self.in_helper() {
            // Only Python can be handling an exception.
            let raise_again = self.support("raise_again")?;
            self.primitive("ask_python", &[raise_again, Val::NONE], &[])?;
            self.b.seal();
            return Err(crate::trace::Stop::Diverges);
        }
        Ok(handled.ok_or_else(|| unsupported("a bare `raise` outside an `except` block of its own function"))?)
    }

    /// Whether `except classes` takes a caught exception.
    pub fn matches(&mut self, exception: &Val, classes: &Val) -> Traced<Value> {
        self.test_class(exception, classes, "catches")
    }

    pub fn is_raised_instance(&mut self, exception: &Val, classes: &Val) -> Traced<Value> {
        self.test_class(exception, classes, "is_subclass")
    }

    /// `test` is a function of `oxjit._frontend.language`.
    fn test_class(&mut self, exception: &Val, classes: &Val, test: &str) -> Traced<Value> {
        let mut takes = Vec::new();
        for (site, members) in variants(exception).iter().filter_map(as_raised) {
            let class = match site.exception {
                Exception::Builtin(name) => self.support(name)?,
                Exception::Interrupt => self.support("KeyboardInterrupt")?,
                Exception::Host(class) => Val::Static(Static::Object(Handle(class))),
            };
            let answer = self.evaluate_support(test, &[classes.clone(), class])?;
            // What Python raised in a callback is known only at run time.
            let answer = if let Val::Scalar(_) = answer {
                answer
            } else {
                let operands = [&[answer, Val::Static(Static::DType(DType::Bool))], &members[1..]].concat();
                self.primitive("ask_python", &operands, &[])?
            };
            takes.push(self.truth(&answer)?);
        }
        let Val::Union(tag, _) = exception else { return Ok(takes[0]) };
        Ok(takes.iter().enumerate().fold(takes[0], |others, (variant, &this)| {
            let holds = self.b.compare_int(Compare::Eq, *tag, variant as i64);
            self.b.select(holds, this, others)
        }))
    }

    /// What Python raised has arguments that compiled code has not seen.
    pub fn require_own_arguments(&mut self, site: &Site) -> Traced<()> {
        if let Exception::Host(class) = &site.exception {
            let operands = [self.support("BaseException")?, Val::Static(Static::Object(Handle(*class)))];
            if !matches!(self.evaluate_support("catches", &operands)?, Val::Scalar(_)) {
                return Err(unreadable("reading an exception that holds run-time strings or came from Python").into());
            }
        }
        Ok(())
    }

    /// A caught exception's `args`, from the bits of its site's values.
    pub fn exception_args(&mut self, site: &Site, bits: &[Val]) -> Traced {
        self.require_own_arguments(site)?;
        let mut bits = bits.iter().flat_map(Val::leaves);
        let mut args = Vec::new();
        for argument in &site.arguments {
            args.push(match argument {
                Argument::Value(piece) => self.piece_value(piece, &mut bits),
                Argument::Message(pieces) => {
                    let parts: Vec<_> = pieces.iter().map(|piece| self.piece_value(piece, &mut bits)).collect();
                    let text = self.text(&parts)?;
                    self.with_strings(&text)?
                }
                Argument::Formatted(_) => {
                    return Err(unreadable("reading a message with format specifications").into());
                }
            });
        }
        Ok(Val::tuple(args))
    }

    fn piece_value(&mut self, piece: &Piece, bits: &mut impl Iterator<Item = Value>) -> Val {
        let mut next = || bits.next().expect("a value for each piece");
        match piece {
            Piece::Text(text) => Val::Static(Static::Str(text.as_str().into())),
            Piece::Bool => Val::bool(self.b.compare_int(Compare::Ne, next(), 0)),
            Piece::Int => Val::int(next()),
            Piece::UInt => Val::Scalar(Scalar::new(DType::UInt64, next())),
            Piece::Float => {
                Val::Scalar(Scalar::new(DType::Float64, self.b.cast(Cast::Bits, next(), Lane::F64)).weak_if(true))
            }
            Piece::Shape(count) => Val::tuple((0..*count).map(|_| Val::int(next()))),
        }
    }

    /// Traces a whole function. If it `catches`, the result may also be any exception that it raises.
    pub fn returning_exceptions(&mut self, catches: bool, body: impl FnOnce(&mut Self) -> Traced) -> Traced {
        if !catches {
            return body(self);
        }
        self.gather(|tracer, label| {
            let guard = Guard { label, frame: State::default(), live: Vec::new(), cells: 0, parked_at: None };
            match tracer.under(Some(Rc::new(guard)), body) {
                Ok(val) if variants(&val).iter().any(is_raised) => Err(unsupported("returning an exception").into()),
                Ok(val) => {
                    tracer.depart_with(label, val);
                    Ok(())
                }
                Err(Stop::Diverges) => Ok(()),
                Err(stop) => Err(stop),
            }
        })
    }

    /// What a function has returned, once any exception among its results has been raised.
    pub fn unless_raised(&mut self, mut result: Val) -> Traced {
        while let Val::Union(tag, variants) = &result
            && let Some(at) = variants.iter().rposition(is_raised)
        {
            let holds = self.b.compare_int(Compare::Eq, *tag, at as i64);
            let span = self.b.span;
            self.b.open_if();
            _ = self.raise_again(&variants[at]);
            self.b.close_if(holds);
            self.b.span = span;
            result = without_variant(&mut self.b, *tag, variants, at);
        }
        self.raise_again(&result).map(|()| result)
    }
}

impl Guard {
    /// What the handler starts with, apart from the exception.
    fn state(&self, cells: &[Val]) -> State {
        let mut state = self.frame.clone();
        if let Some(parked) = self.parked_at.and_then(|at| cells.get(at..)) {
            for (local, &variable) in state.locals.iter_mut().zip(&self.live) {
                if let Some(now) = parked.get(variable) {
                    *local = now.clone();
                }
            }
        }
        state.cells = cells[..self.cells.min(cells.len())].to_vec();
        state
    }
}
