//! CPython bytecode as one neutral instruction set, with its control flow worked out.

mod cpython;
mod flow;
mod liveness;
mod resumable;
mod stack;
#[cfg(test)]
mod tests;
mod with;

pub use flow::{Block, BlockId};
pub use with::With;

use crate::{CodeObject, Dialect, Result};
use oxjit_ir::numeric::{Operator, Relation};
use oxjit_ir::{Diagnostic, Location};
use std::rc::Rc;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Infix {
    Arithmetic(Operator),
    MatMul,
    Compare(Relation),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Prefix {
    Plus,
    Minus,
    Invert,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Container {
    List,
    Set,
    Dict,
}

/// `!s`, `!r` or `!a` in an f-string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    Str,
    Repr,
    Ascii,
}

impl Conversion {
    fn numbered(number: usize) -> Option<Conversion> {
        [Conversion::Str, Conversion::Repr, Conversion::Ascii].get(number.checked_sub(1)?).copied()
    }

    /// The name of the builtin that does it.
    pub fn builtin(self) -> &'static str {
        match self {
            Conversion::Str => "str",
            Conversion::Repr => "repr",
            Conversion::Ascii => "ascii",
        }
    }
}

/// A stack machine, as CPython's is. Variables are numbered as in [`Program::variables`], and jumps name instructions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instr {
    Pop,
    /// Pushes the value this far down, where 1 is the top.
    Copy(usize),
    Swap(usize),
    /// A filler beside a callable, which `Call` drops.
    PushNull,
    PushNone,
    PushInt(i64),
    PushBool(bool),
    PushEmptyString,
    PushAssertionError,
    Constant(usize),
    Load(usize),
    Store(usize),
    Delete(usize),
    /// Starts a comprehension that has this variable to itself, and pushes a filler.
    Shadow(usize),
    /// Pushes the variable's cell, for a closure.
    LoadCell(usize),
    LoadGlobal(usize),
    LoadAttribute(usize),
    StoreAttribute(usize),
    /// Takes the level and the names wanted from the module.
    Import(usize),
    Infix {
        op: Infix,
        in_place: bool,
    },
    Prefix(Prefix),
    Truth,
    /// Whether a sequence pattern can match the value.
    IsSequence,
    Length,
    Is,
    In,
    GetItem,
    /// Takes a subject, a class and the names of keyword patterns, for a pattern with this many positional ones.
    MatchClass(usize),
    SetItem,
    DeleteItem,
    BuildTuple(usize),
    BuildList(usize),
    BuildSet(usize),
    /// Takes each key and its value in turn, or with `keys_last` the values and then a tuple of the keys.
    /// `is_keywords` marks keyword arguments or defaults, which need no real dict.
    BuildDict {
        count: usize,
        keys_last: bool,
        is_keywords: bool,
    },
    BuildSlice(usize),
    BuildString(usize),
    /// Turns a value, and the specification above it, into a part of an f-string.
    Format {
        conversion: Option<Conversion>,
        has_spec: bool,
    },
    /// Pops an item, or a key and its value, and adds it to the container that is then this far down.
    Add(Container, usize),
    /// The same with all the items of an iterable.
    Extend(Container, usize),
    /// Adds `**value` to the keyword arguments below it.
    MergeKeywords,
    ListToTuple,
    /// `rest` is the place of a starred target among `count` others.
    Unpack {
        count: usize,
        rest: Option<usize>,
    },
    /// Takes two values that hold the callable and then `count` arguments. The last of them are passed by the names
    /// in the constant `keywords`.
    Call {
        count: usize,
        keywords: Option<usize>,
    },
    /// The same with a tuple of arguments, and then keyword arguments or a filler.
    CallWithTuple,
    /// Takes each of these that is present, and then the code.
    MakeFunction {
        defaults: bool,
        keyword_defaults: bool,
        annotations: bool,
        cells: bool,
    },
    /// Pushes the next item of the iterable on top, or pops that and jumps.
    ForNext(usize),
    Jump(usize),
    /// Pops a value and jumps if its truth is `when`.
    Branch {
        target: usize,
        when: bool,
    },
    Return,
    /// Raises the value on top.
    Raise,
    /// Starts a handler by copying the exception on top. The lower copy stays as long as it is being handled.
    Catch,
    /// Pushes the exception that is being handled.
    PushHandled,
    /// Takes a class or a tuple of them, and then an exception.
    Matches,
    /// Takes a context manager, whose block starts at the byte offset `start`. Pushes what to call at the end, and
    /// the fillers. Then pushes the value for `as` and False, or only True if the block has already run.
    Enter {
        fillers: usize,
        start: usize,
    },
    /// Replaces the top value with None once the consumer has taken it.
    Yield,
    /// Whether the generator was suspended at this point. This and the next four are only in the resumable form.
    IsAt(usize),
    /// Takes back the variables and the stack that were put away for this point.
    Restore(usize),
    /// Puts away the variables, and all of the stack but its top.
    Suspend(usize),
    /// Turns an iterable into the state of a generator, unless it is one.
    Iterate,
    /// Takes such a state, and pushes its next item in a tuple, or None.
    Advance,
    /// An error if it is reached.
    StoreGlobal,
    /// An error if it is reached. The text names the construct.
    Unsupported(&'static str),
}

impl Instr {
    /// Whether control can go on to the next instruction, and where else it can go.
    pub(crate) fn flow(self) -> (bool, Option<usize>) {
        match self {
            Instr::Jump(target) => (false, Some(target)),
            Instr::Branch { target, .. } | Instr::ForNext(target) => (true, Some(target)),
            Instr::Return | Instr::Raise | Instr::StoreGlobal | Instr::Unsupported(_) => (false, None),
            _ => (true, None),
        }
    }
}

/// A `finally` would not run if the loop that takes the items ended early.
pub const YIELD_IN_TRY: &str = "a `yield` inside a `try`";

const VARARGS: u32 = 0x04;
const VARKEYWORDS: u32 = 0x08;
const GENERATOR: u32 = 0x20;

/// Where an exception goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Handler {
    /// Its first instruction.
    pub start: usize,
    /// How much of the stack is kept.
    pub depth: usize,
}

pub struct Program {
    pub code: Rc<CodeObject>,
    /// Each with its byte offset.
    pub instrs: Vec<(Instr, usize)>,
    /// Locals, then cells that are not parameters, then those of inlined comprehensions, then free variables.
    pub variables: Vec<Arc<str>>,
    /// One for each instruction.
    pub handlers: Vec<Option<Handler>>,
    pub withs: Vec<With>,
    pub blocks: Vec<Block>,
    /// Whether this is the form of a generator that runs to its next `yield`.
    pub is_resumable: bool,
}

impl Program {
    pub fn decode(code: Rc<CodeObject>, dialect: &Dialect) -> Result<Program> {
        let mut variables = code.varnames.clone();
        variables.extend(code.cellvars.iter().filter(|name| !code.varnames.contains(name)).cloned());
        variables.extend(code.freevars.iter().cloned());
        let mut instrs = cpython::decode(&code, dialect)?;
        stack::mark_keywords(&mut instrs);
        stack::separate_comprehensions(&mut instrs, &mut variables, code.freevars.len());
        let table = cpython::ExceptionTable::read(&code.exception_table, &instrs);
        let handlers: Vec<_> = (0..instrs.len()).map(|at| table.handler(at, &instrs)).collect();
        let withs = with::link(&mut instrs, &table, &handlers);
        if dialect.minor_version >= 12 {
            cpython::tails::merge(&mut instrs, &handlers, &code);
        }
        Ok(Program::analyse(code, instrs, variables, handlers, withs))
    }

    fn analyse(
        code: Rc<CodeObject>,
        instrs: Vec<(Instr, usize)>,
        variables: Vec<Arc<str>>,
        handlers: Vec<Option<Handler>>,
        withs: Vec<With>,
    ) -> Program {
        let mut blocks = flow::analyse(&instrs, &handlers);
        liveness::analyse(&mut blocks, &instrs, variables.len());
        Program { code, instrs, variables, handlers, withs, blocks, is_resumable: false }
    }

    /// Whether a variable may be read after an instruction, before it is next assigned.
    pub fn is_live_after(&self, instr: usize, variable: usize) -> bool {
        let block = &self.blocks[self.block_of(instr)];
        let next_use = self.instrs[instr + 1..block.instrs.end].iter().find_map(|later| match later.0 {
            Instr::Load(read) if read == variable => Some(true),
            Instr::Store(set) | Instr::Delete(set) if set == variable => Some(false),
            _ => None,
        });
        let is_live = |&next: &BlockId| self.blocks[next].live[variable];
        block.handler.iter().any(is_live) || next_use.unwrap_or_else(|| block.successors.iter().any(is_live))
    }

    /// The block that an instruction is in.
    pub fn block_of(&self, instr: usize) -> BlockId {
        self.blocks.partition_point(|block| block.instrs.end <= instr)
    }

    /// The instructions of the loop that a block heads.
    pub fn loop_instrs(&self, header: BlockId) -> impl Iterator<Item = Instr> {
        let blocks = self.blocks[header].loop_blocks.iter().flatten();
        blocks.flat_map(|&block| &self.instrs[self.blocks[block].instrs.clone()]).map(|instr| instr.0)
    }

    pub fn has_varargs(&self) -> bool {
        self.code.flags & VARARGS != 0
    }

    pub fn has_varkeywords(&self) -> bool {
        self.code.flags & VARKEYWORDS != 0
    }

    pub fn is_generator(&self) -> bool {
        self.code.flags & GENERATOR != 0
    }
}

impl CodeObject {
    /// Where the instruction at a byte offset came from.
    pub(crate) fn location(&self, offset: usize) -> Location {
        let [line, end_line, column, end_column] = self.positions.get(offset / 2).copied().unwrap_or_default();
        let end_column = if line == end_line { end_column } else { Some(u32::MAX) };
        let file = self.file.clone();
        let function = self.name.clone();
        Location { file, function, line: line.unwrap_or(self.first_line), columns: column.zip(end_column) }
    }
}

pub fn unsupported(construct: &str) -> Box<Diagnostic> {
    Diagnostic::new("unsupported-syntax", format!("{construct} cannot be compiled"))
        .help("move this part to ordinary Python, and pass the compiled function numbers, arrays and tuples")
}

pub fn unsupported_assignment(target: &str) -> Box<Diagnostic> {
    unsupported(&format!("an assignment to {target}"))
        .help("return the new value, or store it in an array that is passed in")
}
