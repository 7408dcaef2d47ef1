//! Generators that keep their place. Most are used by one loop, which runs them in place. One that is used again, or
//! goes to Python, keeps its variables in a list between items, and is traced in its resumable form at each use.

use crate::bytecode::{Instr, Program};
use crate::instance::storage_item;
use crate::trace::calls::closures::Outliving;
use crate::trace::{Closure, Stop, Traced, Tracer};
use crate::value::{Cell, Inner, List, Val};
use crate::{Group, Type};
use oxjit_ir::{Compare, Diagnostic, Ty, Value, Values, abi};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// The point of a generator that has ended or is running.
const NOWHERE: i64 = -1;
/// Types only widen, so a generator that needs more than this builds ever larger tuples.
const MAX_WORDS: usize = 512;

/// What is known of one generator function called with some types. Learning more restarts the trace.
pub struct Resumable {
    closure: usize,
    args: Vec<Type>,
    program: Rc<Program>,
    first_point: usize,
    saved: FxHashMap<usize, Saved>,
}

/// The variables and the stack at one point, as a tuple.
#[derive(Clone, PartialEq)]
struct Saved {
    ty: Type,
    /// The leaves that are always the same.
    constants: Vec<Option<u64>>,
}

/// A generator and its storage. Each item of that has room for a reference and for any other word. The first holds
/// the point.
#[derive(Clone)]
pub struct Running {
    resumable: usize,
    storage: List,
}

impl Tracer<'_> {
    /// The state of a generator that goes through an iterable.
    pub fn generator_state(&mut self, iterable: &Val) -> Traced {
        if iterable.is_generator_state() {
            return Ok(iterable.clone());
        }
        let iterable = self.sole_iterable(iterable)?;
        let generator = if iterable.is_generator() { iterable } else { self.method("__walk__", &[iterable])? };
        let Val::Group(Group::Inner(Inner::Generator(closure)), args) = self.closed(&generator, Outliving::From(0))?
        else {
            return Err(Diagnostic::internal("a walk is not a generator").into());
        };
        let storage = self.new_list(storage_item(), None)?;
        let running = self.running_in(storage, closure, &args);
        self.begin(&running, &args)?;
        Ok(Val::inner(Inner::Resumable(running.resumable), [Val::List(running.storage)]))
    }

    fn running_in(&mut self, storage: List, closure: usize, args: &[Val]) -> Running {
        let args: Vec<_> = args.iter().map(Val::ty).collect();
        let all = &mut self.memory.resumables;
        let resumable = all.iter().position(|old| old.closure == closure && old.args == args).unwrap_or_else(|| {
            let plain = &self.closures[closure].program;
            let program = Rc::new(plain.resumable());
            let first_point = plain.first_point();
            all.push(Resumable { closure, args, program, first_point, saved: FxHashMap::default() });
            all.len() - 1
        });
        Running { resumable, storage }
    }

    fn begin(&mut self, running: &Running, args: &[Val]) -> Traced<()> {
        let Resumable { saved, first_point, .. } = &self.memory.resumables[running.resumable];
        let words = saved.values().map(|saved| saved.ty.words().len()).max().unwrap_or(0);
        let point = *first_point;
        let length = self.b.int(1 + words as i64);
        self.resize_list(&running.storage, length);
        self.save(running, point, &Val::tuple(args.to_vec()))
    }

    /// Runs a generator to its next `yield`. Gives the item in a tuple, or None.
    pub fn advance(&mut self, state: &Val) -> Traced {
        let (Val::Group(Group::Inner(Inner::Resumable(resumable)), _), &[object]) = (state, &state.leaves()[..]) else {
            return Err(Diagnostic::internal("this is not the state of a generator").into());
        };
        let storage = List { object, item: Rc::new(storage_item()), origin: None };
        let Resumable { closure, program, .. } = &self.memory.resumables[*resumable];
        if self.is_running(program) {
            // It cannot be traced in place inside itself, so it goes in a function that can recurse.
            return self.call_support("advance_apart", std::slice::from_ref(state));
        }
        let closure = Closure { program: program.clone(), ..self.closures[*closure].clone() };
        let running = Running { resumable: *resumable, storage };
        let outer = self.unit.running.replace(running);
        let outcome = self.trace_frame(closure, Vec::new(), None, &mut None);
        self.unit.running = outer;
        outcome
    }

    /// Whether the current instruction has been reached from this generator's own code, and not from one of its `yield`s.
    pub fn is_running(&self, generator: &Program) -> bool {
        let mut frames =
            self.frames.iter().flat_map(|frame| std::iter::successors(Some(frame), |frame| frame.consumer_frame()));
        frames.any(|frame| {
            let program = &frame.closure.program;
            program.code.handle == generator.code.handle && (program.is_resumable || frame.consumer.is_some())
        })
    }

    /// What Python calls: with empty storage it keeps the arguments there, and after that it ignores them and advances.
    pub fn generator_entry(&mut self, closure: usize, args: &[Val]) -> Traced {
        let storage = List { object: self.b.param(Ty::OBJECT), item: Rc::new(storage_item()), origin: None };
        let running = self.running_in(storage.clone(), closure, args);
        let length = self.list_length(&storage);
        let is_new = self.b.compare_int(Compare::Eq, length, 0);
        self.gather(|tracer, label| {
            tracer.b.open_if();
            tracer.begin(&running, args)?;
            tracer.depart_with(label, Val::NONE);
            tracer.b.close_if(is_new);
            let step = tracer.advance(&Val::inner(Inner::Resumable(running.resumable), [Val::List(storage)]))?;
            tracer.depart_with(label, step);
            Ok(())
        })
    }

    /// Traces one of the instructions that only the resumable form has.
    pub fn resumable_step(&mut self, instr: Instr) -> Traced<()> {
        let running = self.unit.running.clone().ok_or_else(|| Diagnostic::internal("no generator is running"))?;
        let pushed = match instr {
            Instr::IsAt(point) if self.memory.resumables[running.resumable].saved.contains_key(&point) => {
                let now = self.read_word(&running.storage, abi::LIST_ITEMS, 0, Ty::I64);
                Val::bool(self.b.compare_int(Compare::Eq, now, point as i64))
            }
            Instr::IsAt(_) => self.bool(false),
            Instr::Restore(point) => return self.restore(&running, point),
            Instr::Suspend(point) => {
                let kept = self.pop();
                let kept = self.closed(&kept, Outliving::From(0))?;
                self.suspend(&running, point).map(|()| kept)?
            }
            Instr::Iterate => {
                let iterable = self.pop();
                self.split(&[iterable], &mut |tracer, vals| tracer.generator_state(&vals[0]))?
            }
            _ => {
                let state = self.pop();
                self.split(&[state], &mut |tracer, vals| tracer.advance(&vals[0]))?
            }
        };
        self.state.stack.push(pushed);
        Ok(())
    }

    fn suspend(&mut self, running: &Running, point: usize) -> Traced<()> {
        let program = self.program();
        let mut slots = Vec::new();
        for variable in 0..program.variables.len() {
            slots.push(match self.frame().cells[variable] {
                Some(Cell::Traced(cell)) => self.state.cells[cell].clone(),
                None if program.live_at_point(point)[variable] => self.state.locals[variable].clone(),
                _ => Val::Unbound,
            });
        }
        slots.append(&mut self.state.stack);
        let slots = self.closed(&Val::tuple(slots), Outliving::From(0))?;
        (0..program.variables.len()).try_for_each(|variable| self.restore_variable(variable, Val::Unbound))?;
        self.save(running, point, &slots)
    }

    fn restore_variable(&mut self, variable: usize, val: Val) -> Traced<()> {
        if let Some(Cell::Host(..)) = self.frame().cells[variable] { Ok(()) } else { self.set_slot(variable, val) }
    }

    fn save(&mut self, running: &Running, point: usize, slots: &Val) -> Traced<()> {
        let old = self.memory.resumables[running.resumable].saved.get(&point).cloned();
        let ty = old.as_ref().map_or(slots.ty(), |old| self.learnt(&old.ty).join(&slots.ty()));
        if ty.words().len() > MAX_WORDS {
            return Err(Diagnostic::new("unstable-type", "the types of this generator's variables never settle")
                .help("a tuple's length and an array's number of dimensions are part of its type; keep them fixed")
                .into());
        }
        let leaves = self.widen(slots, &ty)?.leaves();
        let mut constants: Vec<_> = leaves.iter().map(|&leaf| self.b.func.bits(leaf)).collect();
        for old in old.iter().filter(|old| old.ty == ty) {
            constants.iter_mut().zip(&old.constants).for_each(|(new, old)| *new = new.filter(|_| new == old));
        }
        let saved = Saved { ty, constants };
        if old.as_ref() != Some(&saved) {
            self.memory.resumables[running.resumable].saved.insert(point, saved);
            return Err(Stop::Restart);
        }
        let point = self.b.int(point as i64);
        for (row, word) in [point].into_iter().chain(self.b.flatten(&leaves)).enumerate() {
            self.write_word(&running.storage, abi::LIST_ITEMS, row, word);
        }
        Ok(())
    }

    fn restore(&mut self, running: &Running, point: usize) -> Traced<()> {
        let resumable = &self.memory.resumables[running.resumable];
        let Saved { ty, constants } = resumable.saved[&point].clone();
        let is_first = point == resumable.first_point;
        let words = ty
            .words()
            .into_iter()
            .enumerate()
            .map(|(at, ty)| self.read_word(&running.storage, abi::LIST_ITEMS, 1 + at, ty))
            .collect();
        let words = self.through_owners(words);
        let leaves = self.b.unflatten(&words, &ty.leaves());
        let known =
            |(leaf, bits): (Value, Option<u64>)| bits.map_or(leaf, |bits| self.b.constant(self.b.ty(leaf), bits));
        let leaves: Values = leaves.into_iter().zip(constants).map(known).collect();
        let nowhere = self.b.int(NOWHERE);
        self.write_word(&running.storage, abi::LIST_ITEMS, 0, nowhere);
        let slots = Val::from_leaves(&ty, &mut leaves.into_iter());
        let mut slots = slots.items().map_or(Vec::new(), |slots| slots.to_vec());
        if is_first {
            return self.take_arguments(slots);
        }
        let stack = slots.split_off(self.program().variables.len());
        self.state.stack.extend(stack);
        slots.into_iter().enumerate().try_for_each(|(variable, val)| self.restore_variable(variable, val))
    }
}
