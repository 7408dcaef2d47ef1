//! CPython bytecode as one neutral instruction set, with its control flow worked out.

mod cpython;
mod flow;
mod liveness;

pub use flow::{Block, BlockId};

use crate::{Code, Dialect, Result};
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
    PushAssertionError,
    Constant(usize),
    Load(usize),
    Store(usize),
    Delete(usize),
    /// Pushes the variable's cell, for a closure.
    LoadCell(usize),
    LoadGlobal(usize),
    LoadAttribute(usize),
    StoreAttribute(usize),
    Infix {
        op: Infix,
        in_place: bool,
    },
    Prefix(Prefix),
    Is,
    In,
    GetItem,
    SetItem,
    DeleteItem,
    BuildTuple(usize),
    BuildList(usize),
    BuildSlice(usize),
    BuildString(usize),
    /// Turns the top value into a part of an f-string.
    Format,
    /// Pops a value and adds it, or its items, to the list this far down.
    ListAppend(usize),
    ListExtend(usize),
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
    /// The same with one tuple of arguments.
    CallWithTuple,
    /// Takes the defaults, the annotations and the cells, each if present, and then the code.
    MakeFunction {
        defaults: bool,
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
    /// Replaces the top value with None once the consumer has taken it.
    Yield,
    /// An error if it is reached. The text names the construct.
    Unsupported(&'static str),
}

const VARARGS: u32 = 0x04;
const VARKEYWORDS: u32 = 0x08;
const GENERATOR: u32 = 0x20;

pub struct Program {
    pub code: Rc<Code>,
    /// Each with its byte offset.
    pub instrs: Vec<(Instr, usize)>,
    /// Locals, then cells that are not parameters, then free variables.
    pub variables: Vec<Arc<str>>,
    pub blocks: Vec<Block>,
}

impl Program {
    pub fn decode(code: Rc<Code>, dialect: &Dialect) -> Result<Program> {
        let mut variables = code.varnames.clone();
        variables.extend(code.cellvars.iter().filter(|name| !code.varnames.contains(name)).cloned());
        variables.extend(code.freevars.iter().cloned());
        let instrs = cpython::decode(&code, dialect)?;
        let mut blocks = flow::analyse(&instrs);
        liveness::analyse(&mut blocks, &instrs, variables.len());
        Ok(Program { code, instrs, variables, blocks })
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

impl Code {
    /// Where the instruction at a byte offset came from.
    pub(crate) fn location(&self, offset: usize) -> Location {
        let [line, end_line, column, end_column] = self.positions.get(offset / 2).copied().unwrap_or_default();
        let end_column = if line == end_line { end_column } else { Some(u32::MAX) };
        let (file, function) = (self.file.clone(), self.name.clone());
        Location { file, function, line: line.unwrap_or(self.first_line), columns: column.zip(end_column) }
    }
}

pub fn unsupported(construct: &str) -> Box<Diagnostic> {
    Diagnostic::new("unsupported-syntax", format!("{construct} cannot be compiled"))
        .help("move this part to ordinary Python, and pass the compiled function numbers, arrays and tuples")
}
