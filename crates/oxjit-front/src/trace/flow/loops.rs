//! Loops. A body is traced again until the types of the variables that it carries stop changing.

use crate::bytecode::{BlockId, Container, Instr, YIELD_IN_TRY, unsupported};
use crate::trace::calls::closures::Outliving;
use crate::trace::{Frame, State, Stop, Traced, Tracer};
use crate::value::{Cell, Inner, Val};
use crate::{Group, Type};
use oxjit_ir::{Builder, DType, Diagnostic, Races, RemarkKind, Schedule, Value};

/// Types only widen, so a loop that needs more rounds than this builds ever larger tuples.
const MAX_ROUNDS: usize = 24;

/// A `for` loop over a generator. Its body is traced at each `yield`.
pub struct Consumer {
    frame: Frame,
    header: BlockId,
    /// While the generator runs, the loop's locals and stack are kept from here on among the cells.
    parked_at: usize,
    locals: usize,
    stack: usize,
}

/// Traces a loop's body for these indices.
type Iteration<'a, T> = dyn FnMut(&mut T, &[Value]) -> Traced<Option<BlockId>> + 'a;

impl Tracer<'_> {
    pub fn trace_loop(&mut self, header: BlockId) -> Traced<Option<BlockId>> {
        let program = self.program();
        let block = &program.blocks[header];
        self.forget_dead(header);
        if !matches!(program.instrs[block.instrs.start].0, Instr::ForNext(_)) {
            self.repeat(header, None, &mut |tracer, _| tracer.block_body(header))?;
            return Ok(None);
        }
        let iterable = self.pop();
        self.start_comprehension(header)?;
        let mut iterable = self.sole_iterable(&iterable)?;
        if let Val::Group(Group::Inner(Inner::Generator(closure)), _) = iterable
            && !self.closures[closure].library
            && self.is_running(&self.closures[closure].program)
        {
            let state = self.generator_state(&iterable)?;
            iterable = self.iterable(&state)?;
        }
        // Only a marker stays on the stack, for `break` to pop.
        self.state.stack.push(Val::NONE);
        match &iterable {
            Val::Group(Group::Inner(Inner::Generator(closure)), args) => self.consume(header, *closure, args)?,
            _ if let Some(items) = self.unrolled_items(&iterable)? => {
                for item in items {
                    self.run_body_once(header, item)?;
                }
            }
            _ => self.counted_loop(header, &iterable)?,
        }
        self.exhausted(header)
    }

    /// Makes a real list of the one that a comprehension fills, which lies below its iterable.
    fn start_comprehension(&mut self, header: BlockId) -> Traced<()> {
        let is_filler = |val: &Val| matches!(val, Val::Group(Group::Inner(Inner::Null), _));
        let Some(at) = self.state.stack.iter().rposition(|val| !is_filler(val)) else { return Ok(()) };
        if self.program().loop_instrs(header).any(|instr| matches!(instr, Instr::Add(Container::List, _))) {
            self.state.stack[at] = self.materialise(self.state.stack[at].clone())?;
        }
        Ok(())
    }

    fn exhausted(&mut self, header: BlockId) -> Traced<Option<BlockId>> {
        self.state.stack.pop();
        self.follow(header, 1)
    }

    fn run_body_once(&mut self, header: BlockId, item: Val) -> Traced<()> {
        let label = self.b.open_scope();
        self.state.stack.push(item);
        self.with_label(header, label, |tracer| tracer.block_body(header))?;
        if self.arrive()? { Ok(()) } else { Err(Stop::Diverges) }
    }

    fn with_label(
        &mut self,
        header: BlockId,
        label: oxjit_ir::RegionId,
        body: impl FnOnce(&mut Self) -> Traced<Option<BlockId>>,
    ) -> Traced<()> {
        self.frame_mut().labels.push((header, label));
        let outcome = self.run(body);
        self.frame_mut().labels.pop();
        outcome
    }

    fn counted_loop(&mut self, header: BlockId, iterable: &Val) -> Traced<()> {
        let schedule = match iterable {
            Val::Group(Group::Range { parallel: true }, _) if self.is_parallel() => Schedule::Requested(self.races()),
            Val::Group(Group::Range { parallel: true }, _) if !self.in_library() => {
                self.b.remark(RemarkKind::Declined, "no threads: `prange` needs `parallel=True` in the decorator");
                Schedule::Ordered
            }
            Val::Group(Group::Inner(Inner::Indices { independent: true }), _) if self.wants_threads() => {
                Schedule::Threads
            }
            Val::Group(Group::Inner(Inner::Indices { independent: true }), _) => Schedule::Independent,
            _ => Schedule::Ordered,
        };
        if schedule == Schedule::Ordered && self.options().parallel && !self.in_library() {
            self.b.func.shares_plain_loops |= self.unit.threaded_loops == 0;
        }
        // A list can grow or shrink under its loop, so its length is read on every iteration.
        let is_open_ended = iterable.contains(&|val| matches!(val, Val::List(_)));
        let extents = if is_open_ended { [self.b.int(i64::MAX)][..].into() } else { self.extents(iterable)? };
        let start = self.program().blocks[header].instrs.start;
        self.repeat(header, Some((&extents, schedule)), &mut |tracer, index| {
            if is_open_ended {
                let is_done = tracer.is_exhausted(iterable, index[0])?;
                let state = tracer.state.clone();
                tracer.b.open_if();
                tracer.exhausted(header)?;
                tracer.b.close_if(is_done);
                tracer.state = state;
            }
            let item = match tracer.at_instr(start, |tracer| tracer.item_at(iterable, index)) {
                Err(Stop::Diverges) => return Ok(None),
                item => item?,
            };
            tracer.state.stack.push(item);
            tracer.block_body(header)
        })?;
        if is_open_ended { Err(Stop::Diverges) } else { Ok(()) }
    }

    /// The types of the live variables that the loop assigns. Any other that changes is found by tracing.
    fn first_guess(&self, header: BlockId) -> Vec<Option<Type>> {
        let program = self.program();
        let state = &self.state;
        let mut types = vec![None; state.slots().count()];
        for instr in program.loop_instrs(header) {
            let Instr::Store(variable) = instr else { continue };
            match self.frame().cells[variable] {
                Some(Cell::Traced(cell)) if let Some(val) = state.cells.get(cell) => {
                    types[state.locals.len() + state.stack.len() + cell] = Some(val.ty());
                }
                None if program.blocks[header].live[variable] => types[variable] = Some(state.locals[variable].ty()),
                _ => {}
            }
        }
        types
    }

    /// Makes a `For` if there are extents, else a `Loop`, and leaves the state as it is after the last iteration.
    fn repeat(
        &mut self,
        header: BlockId,
        counted: Option<(&[Value], Schedule)>,
        body: &mut Iteration<'_, Self>,
    ) -> Traced<()> {
        let (extents, mut schedule) = counted.unwrap_or((&[], Schedule::Ordered));
        let entry = self.state.clone();
        let span = self.b.span;
        let deferred = self.unit.deferred.clone();
        let mut types = self.first_guess(header);
        for _ in 0..MAX_ROUNDS {
            let inits = self.pack(&entry, &types)?;
            let mark = self.b.mark();
            let (label, index, carried) = self.b.open_loop(extents, &self.b.types(&inits));
            (self.state, self.unit.deferred) = (entry.clone(), deferred.clone());
            self.state.load(&types, carried);
            let is_threaded = matches!(schedule, Schedule::Threads | Schedule::Requested(_));
            self.in_loop(is_threaded, |tracer| tracer.with_label(header, label, |tracer| body(tracer, &index)))?;
            self.b.span = span;
            self.b.leave();
            let mut arrivals = self.arrivals(label);
            arrivals.iter_mut().for_each(|arrival| arrival.1.cells.resize(entry.cells.len(), Val::Unbound));
            if widen_types(&self.b, &mut types, &entry, arrivals.iter().map(|arrival| &arrival.1)) {
                self.b.abandon(mark);
                continue;
            }
            if let Some(error) = self.unit.deferred.take_if(|_| self.unit.open_loops == 0) {
                return Err(error.into());
            }
            self.settle(label, &arrivals, &types)?;
            self.b.reopen(label);
            if self.unit.guard.is_some() && self.b.func.escapes(label) {
                schedule = Schedule::Ordered;
            }
            if counted.is_none() {
                self.b.close_loop(&inits);
                return Ok(());
            }
            let results = self.b.close_for(schedule, extents, &inits);
            self.state = entry;
            self.state.load(&types, results);
            return Ok(());
        }
        let names = self.program().variables.clone();
        let size = |variable: &usize| types[*variable].as_ref().map_or(0, |ty| ty.variants().len() + ty.leaves().len());
        let name =
            (0..names.len()).max_by_key(size).map_or("a variable".into(), |variable| format!("`{}`", names[variable]));
        Err(Diagnostic::new("unstable-type", format!("{name} has a different type on every iteration of this loop"))
            .help("a tuple's length and an array's number of dimensions are part of its type; collect into a list or an array")
            .into())
    }

    /// Traces one iteration of a loop.
    fn in_loop(&mut self, is_threaded: bool, trace: impl FnOnce(&mut Self) -> Traced<()>) -> Traced<()> {
        self.unit.threaded_loops += usize::from(is_threaded);
        self.unit.open_loops += 1;
        let outcome = trace(self);
        self.unit.open_loops -= 1;
        self.unit.threaded_loops -= usize::from(is_threaded);
        outcome
    }

    fn races(&self) -> Races {
        if self.options().allows_races {
            Races::Allowed
        } else if self.host.is_debugging() && self.memory.entry.is_on_host() {
            Races::Reported
        } else {
            Races::Avoided
        }
    }

    /// Runs a generator in place, with the loop's body at each `yield`.
    fn consume(&mut self, header: BlockId, closure: usize, args: &[Val]) -> Traced<()> {
        let guard = self.generator_guard(self.state.cells.len());
        let Some(frame) = self.frames.pop() else { return Ok(()) };
        let locals = self.state.locals.len();
        let stack = self.state.stack.len();
        let parked_at = self.state.cells.len();
        let mut consumer = Some(Box::new(Consumer { frame, header, parked_at, locals, stack }));
        let parked = std::mem::take(&mut self.state.locals).into_iter().chain(std::mem::take(&mut self.state.stack));
        self.state.cells.extend(parked);
        let outcome = self.under(guard, |tracer| {
            tracer.trace_frame(tracer.closures[closure].clone(), args.to_vec(), None, &mut consumer)
        });
        if let Some(consumer) = consumer {
            if outcome.is_ok() {
                consumer.unpark(&mut self.state);
                self.state.cells.truncate(parked_at);
            }
            self.frames.push(consumer.frame);
        }
        outcome.map(|_| ())
    }

    pub fn yield_value(&mut self, item: Val) -> Traced<()> {
        if self.program().handlers[self.frame().instr].is_some() {
            return Err(unsupported(YIELD_IN_TRY).into());
        }
        let item = self.closed(&item, Outliving::From(self.frame().first_cell))?;
        let Some(consumer) = self.frame_mut().consumer.take() else {
            return Err(unsupported("a `yield` in a kernel or a ufunc").into());
        };
        let locals = std::mem::take(&mut self.state.locals);
        let stack = std::mem::take(&mut self.state.stack);
        consumer.unpark(&mut self.state);
        let Consumer { frame, header, parked_at, .. } = *consumer;
        let sizes = (self.state.locals.len(), self.state.stack.len());
        self.frames.push(frame);
        let outcome = self.run_body_once(header, item);
        if outcome.is_ok() {
            let parked = std::mem::replace(&mut self.state.locals, locals)
                .into_iter()
                .chain(std::mem::replace(&mut self.state.stack, stack));
            self.state.cells[parked_at..].iter_mut().zip(parked).for_each(|(cell, val)| *cell = val);
        }
        let frame = self.frames.pop();
        self.frame_mut().consumer =
            frame.map(|frame| Box::new(Consumer { frame, header, parked_at, locals: sizes.0, stack: sizes.1 }));
        outcome
    }
}

impl Frame {
    /// That of the loop which a generator is running for.
    pub fn consumer_frame(&self) -> Option<&Frame> {
        self.consumer.as_ref().map(|consumer| &consumer.frame)
    }
}

impl Consumer {
    fn unpark(&self, state: &mut State) {
        let mut parked = state.cells[self.parked_at..].iter_mut().map(|cell| std::mem::replace(cell, Val::Unbound));
        state.locals = parked.by_ref().take(self.locals).collect();
        state.stack = parked.take(self.stack).collect();
    }
}

/// Widens the carried types to hold what the ends of the body bring back; true if any changed.
fn widen_types<'a>(
    b: &Builder,
    types: &mut [Option<Type>],
    entry: &State,
    ends: impl Iterator<Item = &'a State>,
) -> bool {
    let mut changed = false;
    for end in ends {
        for ((ty, before), after) in types.iter_mut().zip(entry.slots()).zip(end.slots()) {
            if let (Val::Scalar(start), Val::Scalar(next)) = (before, after)
                && (start.dtype, next.dtype) == (DType::Int64, DType::UInt64)
                && *ty == Some(before.ty())
                && b.known_integer(*start).is_some_and(|start| start >= 0)
            {
                // A search that starts from a plain 0 need not tell two types apart in each iteration.
                *ty = Some(after.ty());
                changed = true;
            } else if ty.is_some() || before != after {
                let wider = Some(ty.clone().unwrap_or_else(|| before.ty()).join(&after.ty()));
                changed |= wider != *ty;
                *ty = wider;
            }
        }
    }
    changed
}
