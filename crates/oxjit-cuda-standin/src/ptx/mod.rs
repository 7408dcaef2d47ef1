//! PTX text, decoded once into a few kinds of operation on 64-bit registers.

mod access;
mod control;
mod convert;
mod float;
mod integer;
mod parser;
mod scope;
mod syntax;

pub use parser::parse;

use crate::order::Use;

/// An index into a call's registers. Constants have registers too. A value is always zero-extended.
pub type Reg = u32;
/// Holds zero.
pub const ZERO: Reg = 0;
/// Holds the local address of the call's frame.
pub const FRAME: Reg = 1;

/// Generic addresses of the spaces that are not global. Each window is 2^32 bytes.
pub const SHARED_WINDOW: u64 = 2 << 56;
pub const LOCAL_WINDOW: u64 = 3 << 56;
pub const PARAM_WINDOW: u64 = 4 << 56;
/// Shared variables lie 2^20 bytes apart, so that overrunning one never reaches the next.
pub const SHARED_SHIFT: u32 = 20;

pub type Compute = fn(u64, u64, u64, u64) -> u64;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Space {
    Generic,
    Global,
    Constant,
    Shared,
    Local,
    /// A kernel's parameters.
    Param,
    /// The parameters of calls. They lie in local memory, but may be read unwritten, as undefined fields are.
    Argument,
}

#[derive(Clone, Copy)]
pub struct Address {
    pub base: Reg,
    pub offset: i32,
    pub space: Space,
    pub size: u8,
    pub align: u8,
    pub usage: Use,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CollectiveKind {
    Sync,
    Up,
    Down,
    Butterfly,
    Index,
    All,
    Any,
    Uniform,
    Count,
    Ballot,
    MatchAny,
    MatchAll,
}

#[derive(Clone, Copy)]
pub enum Special {
    Thread(u8),
    BlockSize(u8),
    Block(u8),
    GridSize(u8),
    /// A function of the thread's index in its block, the block's in its grid, the time, and the dynamic shared bytes.
    Derived(Compute),
}

/// Where a thread waits for others.
#[derive(Clone, Copy)]
pub enum Collective {
    Barrier { kind: CollectiveKind, aligned: bool, id: Reg, threads: Reg, from: Reg, to: Reg },
    Warp { kind: CollectiveKind, mask: Reg, from: [Reg; 3], to: Reg, flag: Reg },
    ActiveMask { to: Reg },
}

pub enum Op {
    Compute {
        f: Compute,
        to: Reg,
        from: [Reg; 4],
        mask: u64,
    },
    Special {
        to: Reg,
        which: Special,
    },
    Load {
        at: Address,
        to: Reg,
        signed: bool,
        mask: u64,
    },
    Store {
        at: Address,
        from: Reg,
    },
    /// `f` takes the old value, two operands, and whether the memory is global.
    Atomic {
        at: Address,
        f: Compute,
        to: Reg,
        from: [Reg; 2],
    },
    Jump {
        target: u32,
    },
    JumpIf {
        condition: Reg,
        when: bool,
        target: u32,
    },
    /// Skips `index` of the `len` jumps that follow.
    Switch {
        index: Reg,
        len: u32,
    },
    Call(Box<Call>),
    Print(Box<Call>),
    Collective(Collective),
    Yield,
    Return,
    Exit,
    Trap,
}

/// Bytes of a frame, or of a kernel's parameters.
#[derive(Clone, Copy)]
pub struct Slot {
    pub offset: usize,
    pub size: usize,
}

pub struct Call {
    pub function: usize,
    pub arguments: Vec<Slot>,
    pub result: Option<Slot>,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    /// Its first operation, once it has a body.
    pub entry: Option<usize>,
    pub parameters: Vec<Slot>,
    pub result: Option<Slot>,
    pub registers: usize,
    pub constants: Vec<(Reg, u64)>,
    pub frame_size: usize,
    pub frame_align: usize,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub callees: Vec<usize>,
    /// The shared variables that it uses: in a finished kernel, through its callees too.
    pub shared: Vec<usize>,
}

impl Function {
    pub fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }
}

/// A variable in global or constant memory.
pub struct Variable {
    pub name: String,
    pub constant: bool,
    pub address: u64,
    pub size: usize,
    /// Its first bytes. The rest are zero.
    pub initial: Vec<u8>,
}

#[derive(Default)]
pub struct Module {
    pub text: String,
    /// 78 for PTX 7.8.
    pub isa: u32,
    /// 90 for sm_90.
    pub target: u32,
    pub code: Vec<Op>,
    /// The line of each operation.
    pub lines: Vec<u32>,
    pub functions: Vec<Function>,
    pub variables: Vec<Variable>,
    /// Each one's place within its range of addresses. The first stands for the dynamic shared memory.
    pub shared: Vec<Slot>,
}

impl Module {
    pub fn static_shared(&self, function: usize) -> u32 {
        let variables = self.functions[function].shared.iter().map(|&index| self.shared[index]);
        // A variable's offset is its alignment.
        variables.fold(0, |end: usize, slot| end.next_multiple_of(slot.offset) + slot.size) as u32
    }

    pub fn quote(&self, line: u32) -> String {
        let text = self.text.lines().nth(line as usize - 1).unwrap_or_default();
        format!("line {line} `{}`", text.split_whitespace().take(24).collect::<Vec<_>>().join(" "))
    }
}

#[inline]
pub fn low_bits(bits: u64) -> u64 {
    u64::MAX >> (64 - bits)
}

#[inline]
pub fn signed(value: u64, bits: u64) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}
