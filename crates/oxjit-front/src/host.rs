//! What the front end asks of the Python process that it compiles for.

use crate::instance::{Class, Layout};
use crate::{ArrayType, Group, Static, StructClass, Type};
use oxjit_ir::{DType, Diagnostic, FastMath};
use std::rc::Rc;
use std::sync::Arc;

pub type Result<T> = std::result::Result<T, Box<Diagnostic>>;

/// A Python object that the host keeps alive. One object always has the same handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub u32);

/// A Python value, read at compile time.
#[derive(Clone, Debug)]
pub enum Constant {
    Static(Static),
    /// `bits` are the words of [`Type::Scalar`]. A Python int is an int64, or a uint64 if only that holds it.
    Scalar {
        dtype: DType,
        weak: bool,
        bits: [u64; 2],
    },
    /// A tuple, namedtuple, struct, slice or range. A frozenset literal is a tuple.
    Group(Group, Vec<Constant>),
    /// A read-only view, whose elements others may change, that the host keeps alive as long as the compiled code.
    Array {
        ty: ArrayType,
        owner: usize,
        data: usize,
        shape: Vec<i64>,
        strides: Vec<i64>,
    },
    /// A list with items of this type, at this address, that the host keeps alive as long as the compiled code.
    List(Type, usize),
    /// A container or an instance, which Python and compiled code may both change. If neither can, `frozen` has it.
    Held {
        object: Handle,
        ty: Type,
        frozen: Option<Box<Constant>>,
    },
    /// The identity of a frozen instance.
    Identity(usize),
    /// The body of a nested function, among a code object's constants.
    Code(Rc<CodeObject>),
    /// `cuda.threadIdx.x` and its kin, which stand for a value that each thread has.
    Register(oxjit_ir::Register),
}

/// The type of an argument, with what is known of its value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Known {
    /// Only the type.
    Type(Type),
    /// A bool, integer or float whose value is a constant.
    Scalar {
        dtype: DType,
        weak: bool,
        bits: u64,
    },
    Group(Group, Vec<Known>),
}

/// Line, end line, column and end column, as `co_positions` gives them.
pub type Position = [Option<u32>; 4];

/// A CPython code object.
#[derive(Debug)]
pub struct CodeObject {
    /// One code object always has the same handle.
    pub handle: Handle,
    pub name: Arc<str>,
    pub file: Arc<str>,
    pub first_line: u32,
    /// `co_code`.
    pub bytes: Vec<u8>,
    /// One for each two bytes.
    pub positions: Vec<Position>,
    pub constants: Vec<Constant>,
    pub names: Vec<Arc<str>>,
    pub varnames: Vec<Arc<str>>,
    pub cellvars: Vec<Arc<str>>,
    pub freevars: Vec<Arc<str>>,
    pub argcount: usize,
    pub kwonlyargcount: usize,
    pub flags: u32,
    pub exception_table: Vec<u8>,
}

/// The running interpreter's bytecode.
#[derive(Debug)]
pub struct Dialect {
    /// 11 for CPython 3.11.
    pub minor_version: u8,
    /// `opcode.opname`.
    pub opnames: Vec<String>,
}

/// The options of a decorator that change the code.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub parallel: bool,
    /// A `prange` stays on threads even if its iterations may race on numbers.
    pub allows_races: bool,
    pub boundscheck: bool,
    /// Scalar division by zero raises, as under `error_model="python"`.
    pub zero_division_raises: bool,
    /// Set by the front end for a plain function that a `prange` body calls, which divides as that body does.
    pub is_in_prange: bool,
    pub fast_math: FastMath,
    pub always_inline: bool,
    /// `locals=`: variables whose type is declared.
    pub locals: Vec<(Arc<str>, Type)>,
}

impl Default for Options {
    fn default() -> Options {
        let fast_math = FastMath::default();
        let locals = Vec::new();
        Options {
            parallel: false,
            allows_races: false,
            boundscheck: true,
            zero_division_raises: true,
            is_in_prange: false,
            fast_math,
            always_inline: false,
            locals,
        }
    }
}

/// Declared types. Arguments and the result are converted to them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: Vec<Type>,
    pub result: Option<Type>,
}

/// A Python function to compile.
#[derive(Debug)]
pub struct Function {
    /// Tells functions apart: the decorated object if there is one, else the plain function.
    pub identity: Handle,
    /// The plain function, whose globals and closure the code reads.
    pub scope: Handle,
    pub code: Rc<CodeObject>,
    pub defaults: Vec<Constant>,
    pub keyword_defaults: Vec<(Arc<str>, Constant)>,
    /// `None` for an undecorated function, which follows its caller.
    pub options: Option<Options>,
    /// Part of oxjit's own library: errors point at its caller.
    pub library: bool,
    /// Typed again at each call with the constants passed there, as library functions and overloads are.
    pub specialise: bool,
}

/// What is being called.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CallTarget {
    Object(Handle),
    /// A function of the `operator` module, by name, on operands that the front end has no rule for.
    Operator(&'static str),
    /// The receiver is the first argument.
    Method(Arc<str>),
    /// The receiver is the only argument.
    Attribute(Arc<str>),
}

#[derive(Clone, Debug)]
pub enum Resolution {
    Function(Rc<Function>, Option<Signature>),
    /// Built into the front end under this name: a function of `oxjit._frontend.primitives`, or a builtin such as
    /// `range`.
    Primitive(Arc<str>),
    /// An exception class.
    Exception,
    /// A namedtuple class, with the defaults of its last fields.
    NamedTuple(Arc<[Arc<str>]>, Vec<Constant>),
    /// A subclass of `Struct`, likewise.
    Struct(Arc<StructClass>, Vec<Constant>),
    /// A plain class.
    Instance(Class),
    /// Nothing is registered for the target, or nothing that takes these types.
    Unsupported {
        known_target: bool,
        advice: Option<String>,
    },
}

/// A Python function that compiled code calls as `entry(context, the words of its arguments)`. That gives a new list
/// whose one item is the result, or an odd number, a token, if the function raised.
#[derive(Clone, Copy, Debug)]
pub struct Callback {
    pub entry: usize,
    pub context: usize,
    /// Stands for an exception class: calling it with the token gives what the function raised.
    pub raised: Handle,
}

/// An error from the host has no location: the front end adds it.
pub trait Host {
    fn dialect(&self) -> &Dialect;

    /// Whether to check for signed overflow, and to mark memory that has not been written.
    fn is_debugging(&self) -> bool;

    fn measures_coverage(&self) -> bool;

    /// The number that stands for passing through these lines, and then perhaps out of the function that starts at
    /// `returns_from`.
    fn coverage_mark(&mut self, scope: Handle, lines: &[u32], returns_from: Option<u32>) -> Result<i64>;

    /// A global or builtin as `scope` sees it. An error, with a way out, if there is none.
    fn global(&mut self, scope: Handle, name: &str) -> Result<Constant>;

    /// The contents of a cell of `scope`'s closure; none if it is empty.
    fn captured(&mut self, scope: Handle, index: usize) -> Result<Option<Constant>>;

    /// An attribute of an object that cannot change under compiled code: a module, class, dtype, enum or `np.finfo`.
    /// An error, with a way out, for an attribute that is missing or of any other object.
    fn attribute(&mut self, object: &Static, name: &str) -> Result<Constant>;

    fn resolve(&mut self, target: &CallTarget, args: &[Known], keywords: &[(Arc<str>, Known)]) -> Result<Resolution>;

    /// Whether the receiver's class has this method, or `overload_method` has registered it.
    fn has_method(&mut self, receiver: &Type, name: &str) -> Result<bool>;

    /// Calls a Python function now. Constants arrive as themselves, and other values as their oxjit types.
    fn evaluate(&mut self, function: Handle, args: &[Known]) -> Result<Constant>;

    /// A name of `oxjit._frontend.language`, or else a builtin.
    fn support(&mut self, name: &str) -> Result<Constant>;

    /// The type that a type object or a dtype stands for.
    fn declared_type(&mut self, object: &Static) -> Result<Type>;

    /// A string as the array that [`Group::Text`] holds.
    fn code_points(&mut self, text: &Arc<str>) -> Result<Constant>;

    /// `args` is a tuple.
    fn callback(&mut self, function: Handle, args: &Type, result: &Type, layouts: Vec<Layout>) -> Result<Callback>;

    /// The code makes an object with this layout. Tells whether such objects may form a cycle.
    fn note_new_object(&mut self, layout: &Static) -> Result<bool>;

    /// The code may change a list of such items that it is not seen to make.
    fn note_change(&mut self, item: &Type);

    /// For messages, to follow "is": "the function `np.sum`", "a dict", "an instance of `Spring`".
    fn describe(&mut self, object: Handle) -> String;

    /// The known name that is spelt much like this one.
    fn nearest(&mut self, name: &str, known: &[Arc<str>]) -> Option<String>;
}
