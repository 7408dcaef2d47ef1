//! Runs instructions on types instead of values, and emits IR as it goes.

mod builtins;
mod calls;
mod diagnostics;
mod entry;
mod flow;
mod instances;
mod step;
mod values;

pub use entry::{Entry, Lowered, lower, result_type, variable_types};
pub use instances::Held;

use crate::bytecode::{BlockId, Program};
use crate::value::{Cell, Val};
use crate::{CallTarget, CodeObject, Handle, Host, Known, Options, Resolution, Static, Type};
use calls::{closures, specialise};
use flow::{catch, generator, loops};
use oxjit_ir::{Builder, Diagnostic, Module, RegionId, SourceMap, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;
use std::sync::Arc;
use values::lengths;

/// Why tracing did not give a value.
enum Stop {
    Error(Box<Diagnostic>),
    /// The code raises or never returns. The current region has been ended.
    Diverges,
    /// Something was learnt that changes types already used, so everything must be traced again.
    Restart,
}

impl From<Box<Diagnostic>> for Stop {
    fn from(error: Box<Diagnostic>) -> Stop {
        Stop::Error(error)
    }
}

type Traced<T = Val> = Result<T, Stop>;
type Keywords<T = Val> = [(Arc<str>, T)];

/// The values of the variables at one point.
#[derive(Clone, Default)]
struct State {
    locals: Vec<Val>,
    stack: Vec<Val>,
    /// Variables that closures share. They outlast calls, so that an inner function can assign them.
    cells: Vec<Val>,
}

/// Code with all that it needs to run, other than its arguments.
#[derive(Clone)]
struct Closure {
    program: Rc<Program>,
    scope: Handle,
    free: Vec<Cell>,
    options: Rc<Options>,
    library: bool,
}

/// One call that is being traced.
struct Frame {
    closure: Closure,
    /// The cell of each variable that has one.
    cells: Vec<Option<Cell>>,
    /// The cells from here on end with this call.
    first_cell: usize,
    /// The blocks that have an open scope or loop to jump to, innermost last.
    labels: Vec<(BlockId, RegionId)>,
    returns: RegionId,
    /// The type that a signature declares for the result.
    declared: Option<Type>,
    caller: Span,
    /// Tells this call from others of the same code with other types.
    fingerprint: u64,
    instr: usize,
    /// The variables read lately and the current instruction's operands, to name them in messages.
    recent: Vec<(Arc<str>, Val)>,
    operands: Vec<Val>,
    /// In a generator, the loop that takes what it yields.
    consumer: Option<Box<loops::Consumer>>,
    /// Takes the exceptions that leave this call.
    guard: Option<Rc<catch::Guard>>,
}

/// What survives a restart.
#[derive(Default)]
struct Memory {
    entry: Entry,
    /// The call and the instruction that declare each shared array.
    shared_arrays: Vec<(u64, usize)>,
    /// Whether each assignment leaves a remark with its type.
    notes_types: bool,
    /// The bytes that each constant array covers, around the address of its first element.
    constants: Vec<(usize, std::ops::Range<isize>)>,
    sources: SourceMap,
    /// The instructions traced so far.
    steps: usize,
    codes: FxHashMap<Handle, Rc<CodeObject>>,
    programs: FxHashMap<Handle, Rc<Program>>,
    resolutions: FxHashMap<CallKey, Resolution>,
    /// By the origin of its values, the pairs of each dict display. Overloads may ask for them.
    dict_displays: FxHashMap<u64, Known>,
    /// The item type of the lists made at each origin.
    list_items: FxHashMap<u64, Type>,
    /// The shared variables that are kept in memory.
    boxed: FxHashSet<closures::Variable>,
    /// By a question, a class and what is asked about: the body that the class has for it, or None.
    overrides: FxHashMap<(&'static str, Handle, Static), Val>,
    resumables: Vec<generator::Resumable>,
    classes: instances::Classes,
    /// Where the exceptions of each site that is caught are raised.
    origins: FxHashMap<Arc<oxjit_ir::Site>, Vec<Span>>,
}

/// What belongs to the IR function that is being built.
struct Unit {
    /// The variable of each cell. None for a copy that a closure has captured.
    cell_owners: Vec<Option<closures::Variable>>,
    /// How many loops are still looking for their variables' types.
    open_loops: usize,
    /// An error met in such a loop, which may go away once the types are right.
    deferred: Option<Box<Diagnostic>>,
    /// How many of the enclosing loops may run their iterations on threads.
    threaded_loops: usize,
    lengths: lengths::Lengths,
    /// The generator whose resumable form is being traced.
    running: Option<generator::Running>,
    /// Takes the exceptions of the current instruction.
    guard: Option<Rc<catch::Guard>>,
    /// In a form of a library operation: the call, which the form's own spans leave out.
    called_at: Span,
}

struct Tracer<'a> {
    host: &'a mut dyn Host,
    memory: &'a mut Memory,
    module: Module,
    symbols: Vec<(String, usize)>,
    held: Vec<Held>,
    specialisations: Vec<specialise::Specialisation>,
    closures: Vec<Closure>,
    /// The state at each jump whose target's types are not settled yet. The jump holds its place here.
    departures: Vec<State>,
    /// A letter for each derivative that is being taken of this code, outermost first: `f`orward or `r`everse.
    differentiation: String,
    b: Builder,
    unit: Unit,
    frames: Vec<Frame>,
    state: State,
}

impl Unit {
    fn new() -> Unit {
        Unit {
            cell_owners: Vec::new(),
            open_loops: 0,
            lengths: lengths::Lengths::default(),
            deferred: None,
            threaded_loops: 0,
            running: None,
            guard: None,
            called_at: Span::default(),
        }
    }
}

impl Tracer<'_> {
    fn frame(&self) -> &Frame {
        &self.frames[self.frames.len() - 1]
    }

    fn frame_mut(&mut self) -> &mut Frame {
        let top = self.frames.len() - 1;
        &mut self.frames[top]
    }

    fn program(&self) -> Rc<Program> {
        self.frame().closure.program.clone()
    }

    fn options(&self) -> Rc<Options> {
        self.frames.last().map(|frame| frame.closure.options.clone()).unwrap_or_default()
    }

    fn in_library(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.closure.library)
    }

    /// Whether array operations made here should use threads.
    fn wants_threads(&self) -> bool {
        self.is_parallel() && self.unit.threaded_loops == 0
    }

    fn is_parallel(&self) -> bool {
        self.options().parallel || matches!(self.memory.entry, Entry::Offload { .. })
    }

    fn int(&mut self, value: i64) -> Val {
        Val::int(self.b.int(value))
    }

    fn bool(&mut self, value: bool) -> Val {
        Val::bool(self.b.bool(value))
    }

    /// The value of a constant integer.
    fn known_int(&self, val: &Val) -> Option<i64> {
        match val {
            Val::Scalar(scalar) => self.b.known_integer(*scalar)?.try_into().ok(),
            _ => None,
        }
    }
}

/// What is called, with its positional and keyword arguments.
type CallKey = (CallTarget, Vec<Known>, Vec<(Arc<str>, Known)>);
