//! Inner functions, and the variables that they share.
//!
//! A shared variable is a cell of the state, which costs nothing but ends with its call. So a closure that may outlive
//! that call, or be kept in memory, is *closed* first: it takes copies of its cells with it, as further members. If the
//! variable could still change, a copy would be wrong. It is then *boxed*: its value is kept in a list of one item,
//! and the cell holds that list.

use crate::bytecode::{Instr, Program, unsupported};
use crate::instance::Form;
use crate::trace::{Closure, Traced, Tracer};
use crate::value::{Cell, Inner, List, Val};
use crate::{Constant, Group, Handle, Options, Type};
use oxjit_ir::{Compare, Diagnostic, Value};
use std::hash::BuildHasher;
use std::rc::Rc;

/// A variable, by its code and its number there.
pub type Variable = (Handle, usize);

/// Which cells a value must stop referring to.
#[derive(Clone, Copy)]
pub enum Outliving {
    /// Those of the call that is returning it.
    Return,
    /// Those from this one on, whose calls are still running.
    From(usize),
}

impl Cell {
    fn is_member(self) -> bool {
        matches!(self, Cell::Captured | Cell::Itself)
    }
}

impl Closure {
    /// How many of a value's members, or of a call's arguments, are copies of cells. They come last.
    pub fn captures(&self) -> usize {
        self.free.iter().filter(|cell| cell.is_member()).count()
    }

    /// The variables that those copies are for.
    pub fn captured_variables(&self) -> Vec<usize> {
        let first_free = self.program.variables.len() - self.free.len();
        (0..self.free.len()).filter(|&free| self.free[free].is_member()).map(|free| first_free + free).collect()
    }
}

impl Tracer<'_> {
    pub fn make_closure(&mut self, body: &Val, cells: Option<Val>, defaults: Option<Val>) -> Traced {
        let Val::Group(Group::Inner(Inner::Code(code)), _) = body else {
            return Err(unsupported("this function").into());
        };
        let program = self.decode(&self.memory.codes[code].clone())?;
        let members =
            |val: &Option<Val>| val.iter().filter_map(Val::items).flat_map(|items| items.to_vec()).collect::<Vec<_>>();
        let cell = |val: Val| if let Val::Group(Group::Inner(Inner::Cell(cell)), _) = val { Some(cell) } else { None };
        let options = Rc::new(Options { locals: Vec::new(), ..(*self.options()).clone() });
        let free = members(&cells).into_iter().filter_map(cell).collect();
        let closure = Closure { program, free, options, ..self.frame().closure.clone() };
        Ok(Val::inner(Inner::Closure(self.number_closure(closure)), members(&defaults)))
    }

    /// Equal closures get one number, so that tracing a loop again gives the same types.
    pub fn number_closure(&mut self, closure: Closure) -> usize {
        let key = |c: &Closure| (c.program.code.handle, c.scope, c.free.clone(), c.options.clone());
        let wanted = key(&closure);
        self.closures.iter().position(|old| old.program.code.handle == wanted.0 && key(old) == wanted).unwrap_or_else(
            || {
                self.closures.push(closure);
                self.closures.len() - 1
            },
        )
    }

    /// The cell of each variable of a new call that has one.
    pub fn new_cells(&mut self, closure: &Closure) -> Vec<Option<Cell>> {
        let program = &closure.program;
        let first_free = program.variables.len() - closure.free.len();
        let mut cells = Vec::new();
        for (variable, name) in program.variables.iter().enumerate() {
            cells.push(match variable.checked_sub(first_free).map(|free| closure.free[free]) {
                Some(cell) if cell.is_member() => Some(self.new_cell(None)),
                None if program.code.cellvars.contains(name) => {
                    Some(self.new_cell(Some((program.code.handle, variable))))
                }
                shared => shared,
            });
        }
        cells
    }

    pub fn new_cell(&mut self, owner: Option<Variable>) -> Cell {
        self.unit.cell_owners.resize(self.state.cells.len(), None);
        self.unit.cell_owners.push(owner);
        self.state.cells.push(Val::Unbound);
        Cell::Traced(self.state.cells.len() - 1)
    }

    /// The first cell after those of the call that has this one.
    pub fn end_of_call_with(&self, cell: usize) -> usize {
        self.frames.iter().map(|frame| frame.first_cell).filter(|&first| first > cell).min().unwrap_or(cell + 1)
    }

    /// The value with its closures and generators closed over the cells that it outlives.
    pub fn closed(&mut self, val: &Val, outliving: Outliving) -> Traced {
        self.closed_within(val, outliving, &mut Vec::new())
    }

    /// `path` has the cells whose values this one is inside.
    fn closed_within(&mut self, val: &Val, outliving: Outliving, path: &mut Vec<usize>) -> Traced {
        let (Val::Group(_, members) | Val::Union(_, members)) = val else { return Ok(val.clone()) };
        if !val.has_cells() {
            return Ok(val.clone());
        }
        if let Some((class, Form::Unfinished(cell))) = val.as_instance() {
            return if cell >= self.first_outlived(outliving) { Err(self.escape(class)) } else { Ok(val.clone()) };
        }
        let members = members.iter().map(|member| self.closed_within(member, outliving, path));
        let mut members = members.collect::<Traced<Vec<_>>>()?;
        Ok(match val {
            Val::Group(Group::Inner(Inner::Closure(number)), _) => {
                Val::inner(Inner::Closure(self.capture(*number, &mut members, outliving, path)?), members)
            }
            Val::Group(Group::Inner(Inner::Generator(number)), _) => {
                Val::inner(Inner::Generator(self.capture(*number, &mut members, outliving, path)?), members)
            }
            Val::Group(group, _) => Val::Group(group.clone(), members.into()),
            _ => Val::Union(val.leaves()[0], members.into()),
        })
    }

    fn first_outlived(&self, outliving: Outliving) -> usize {
        match outliving {
            Outliving::Return => self.frame().first_cell,
            Outliving::From(first) => first,
        }
    }

    /// Adds copies of cells to a closure's members, and gives the number of the closure that reads them there.
    fn capture(
        &mut self,
        number: usize,
        members: &mut Vec<Val>,
        outliving: Outliving,
        path: &mut Vec<usize>,
    ) -> Traced<usize> {
        let mut closure = self.closures[number].clone();
        let first = self.first_outlived(outliving);
        let mut earlier = members.split_off(members.len() - closure.captures()).into_iter();
        for free in &mut closure.free {
            match *free {
                Cell::Captured | Cell::Itself => members.extend(earlier.next()),
                Cell::Traced(cell) if path.contains(&cell) => {
                    let message = "inner functions cannot call each other in a circle";
                    let help = "move them to the top level of the module, or make them one function";
                    return Err(Diagnostic::new("too-deep", message).help(help).into());
                }
                Cell::Traced(cell) if cell >= first => {
                    let held = self.unchanging(cell, outliving)?;
                    path.push(cell);
                    let member = match &held {
                        Val::Group(Group::Inner(Inner::Closure(own)), own_members) if *own == number => {
                            *free = Cell::Itself;
                            Val::tuple(own_members[..own_members.len() - self.closures[number].captures()].to_vec())
                        }
                        _ => {
                            *free = Cell::Captured;
                            held.clone()
                        }
                    };
                    members.push(self.closed_within(&member, outliving, path)?);
                    path.pop();
                }
                Cell::Traced(_) | Cell::Host(..) => {}
            }
        }
        Ok(self.number_closure(closure))
    }

    /// Gives a call that is starting the cells that its closure has captured.
    pub fn restore_captures(&mut self, captured: &[Val]) -> Traced<()> {
        let closure = self.frame().closure.clone();
        let cells = closure.free.iter().filter(|cell| cell.is_member());
        for ((variable, cell), member) in closure.captured_variables().into_iter().zip(cells).zip(captured) {
            let val = match (cell, member.items()) {
                (Cell::Itself, Some(defaults)) => {
                    let program = self.memory.programs[&closure.program.code.handle].clone();
                    let number = self.number_closure(Closure { program, ..closure.clone() });
                    Val::inner(Inner::Closure(number), [defaults, captured].concat())
                }
                _ => member.clone(),
            };
            self.set_slot(variable, val)?;
        }
        Ok(())
    }

    /// What a cell holds from now on. If that is not settled, the trace restarts with its variable boxed.
    fn unchanging(&mut self, cell: usize, outliving: Outliving) -> Traced {
        let held = self.state.cells.get(cell).cloned().unwrap_or(Val::Unbound);
        let owner = self.unit.cell_owners.get(cell).copied().flatten();
        let Some((code, variable)) = owner.filter(|owner| !self.memory.boxed.contains(owner)) else { return Ok(held) };
        let program = self.memory.programs[&code].clone();
        let is_bound = !held.ty().variants().contains(&Type::Unbound);
        let is_settled = matches!(outliving, Outliving::Return) || (is_bound && program.is_assigned_once(variable));
        if is_settled && !self.is_assigned_inside(&program, &program.variables[variable])? {
            return Ok(held);
        }
        self.memory.boxed.insert((code, variable));
        Err(self.forget_types())
    }

    /// Whether an inner function, at any depth, assigns a variable that it shares with this one.
    fn is_assigned_inside(&mut self, program: &Program, name: &str) -> Traced<bool> {
        for constant in &program.code.constants {
            let Constant::Code(code) = constant else { continue };
            let Some(free) = code.freevars.iter().position(|own| **own == *name) else { continue };
            let inner = self.decode(code)?;
            let variable = inner.variables.len() - code.freevars.len() + free;
            if inner.assignments(variable).next().is_some() || self.is_assigned_inside(&inner, name)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Gives the boxed variables of a call that is starting their boxes.
    pub fn make_boxes(&mut self, args: &[Val]) -> Traced<()> {
        let program = self.program();
        for variable in 0..program.variables.len() {
            if self.memory.boxed.contains(&(program.code.handle, variable)) {
                let types: Vec<_> = args.iter().map(Val::ty).collect();
                // A paused generator is traced again at each use, and must have the same types at all of them.
                let call = (!program.is_resumable).then(|| self.frame().fingerprint);
                let origin = rustc_hash::FxBuildHasher.hash_one((call, program.code.handle, variable, types));
                self.give_box(variable, origin)?;
            }
        }
        Ok(())
    }

    /// Each run of a comprehension has variables of its own.
    pub fn renew_box(&mut self, variable: usize) -> Traced<()> {
        match self.box_of(variable).and_then(|list| list.origin) {
            Some(origin) => self.give_box(variable, origin),
            None => Ok(()),
        }
    }

    fn give_box(&mut self, variable: usize, origin: u64) -> Traced<()> {
        let list = self.new_list(self.learnt(&Type::undecided(origin)), Some(origin))?;
        // The origin alone gives the item type, so a box keeps its own type while that one widens.
        let erased = List { item: Rc::new(Type::NONE), origin: None, ..list };
        self.set_slot(variable, Val::inner(Inner::Boxed(origin), [Val::List(erased)]))
    }

    /// The list that holds a variable, if it is boxed.
    pub fn box_of(&self, variable: usize) -> Option<List> {
        let Some(Cell::Traced(cell)) = self.frame().cells[variable] else { return None };
        let held @ &Val::Group(Group::Inner(Inner::Boxed(origin)), _) = self.state.cells.get(cell)? else {
            return None;
        };
        let item = Rc::new(self.learnt(&Type::undecided(origin)));
        Some(List { object: held.leaves()[0], item, origin: Some(origin) })
    }

    pub fn is_filled(&mut self, boxed: &List) -> Value {
        let length = self.list_length(boxed);
        self.b.compare_int(Compare::Ne, length, 0)
    }

    pub fn set_boxed(&mut self, boxed: &List, val: &Val) -> Traced<()> {
        let is_bound = *val != Val::Unbound;
        let length = self.b.int(is_bound.into());
        self.resize_list(boxed, length);
        if !is_bound {
            return Ok(());
        }
        let first = self.b.int(0);
        self.set_list_item(boxed, first, val)
    }
}

impl Program {
    fn assignments(&self, variable: usize) -> impl Iterator<Item = usize> {
        let assigns = move |instr| matches!(instr, Instr::Store(to) | Instr::Delete(to) if to == variable);
        (0..self.instrs.len()).filter(move |&at| assigns(self.instrs[at].0))
    }

    /// Whether a variable keeps the first value that it is given, as far as this function's own code goes.
    fn is_assigned_once(&self, variable: usize) -> bool {
        let starred = usize::from(self.has_varargs()) + usize::from(self.has_varkeywords());
        let is_parameter = variable < self.code.argcount + self.code.kwonlyargcount + starred;
        let is_in_loop = |at| self.blocks.iter().flat_map(|b| &b.loop_blocks).any(|b| b.contains(&self.block_of(at)));
        match self.assignments(variable).collect::<Vec<_>>()[..] {
            [] => true,
            [only] => !is_parameter && !is_in_loop(only),
            _ => false,
        }
    }
}
