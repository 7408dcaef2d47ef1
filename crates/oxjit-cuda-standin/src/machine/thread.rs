//! One thread, and the loop that interprets its operations.

use super::spaces::{LOCAL_START, Spaces, Tracked, read, write};
use super::{Launch, Machine, coordinates, print};
use crate::error::{Error, Outcome, fault};
use crate::memory::POISON;
use crate::ptx::{Call, Collective, FRAME, Function, Module, Op, Reg, Slot, Space, Special, signed};

/// What a call takes of the stack besides the callee's frame: its return address and the registers that it saves.
const CALL_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub enum State {
    Ready,
    Waiting(Collective),
    Exited,
}

/// What a return restores.
struct Caller {
    next: usize,
    registers: usize,
    local: usize,
}

pub struct Thread {
    pub index: u64,
    pub coordinates: [u32; 3],
    pub state: State,
    /// The next operation.
    pub next: usize,
    registers: Vec<u64>,
    /// Where the current call's registers begin.
    first_register: usize,
    local: Tracked,
    callers: Vec<Caller>,
}

/// What the threads of a block share.
pub struct Surroundings {
    pub index: u64,
    pub coordinates: [u32; 3],
    pub shared: Vec<Tracked>,
}

impl Thread {
    pub fn new(launch: &Launch, index: u64) -> Self {
        let mut thread = Thread {
            index,
            coordinates: coordinates(index, launch.block),
            state: State::Exited,
            next: 0,
            registers: Vec::new(),
            first_register: 0,
            local: Tracked { start: LOCAL_START, ..Tracked::default() },
            callers: Vec::new(),
        };
        thread.enter(&launch.kernel.module.functions[launch.kernel.function]);
        thread
    }

    /// Begins the kernel again. Its constants are still in their registers.
    pub fn start(&mut self, kernel: &Function) {
        self.callers.clear();
        self.registers.truncate(kernel.registers);
        self.local.resize(0);
        self.local.resize(kernel.frame_size);
        (self.state, self.next, self.first_register) = (State::Ready, kernel.entry.unwrap_or_default(), 0);
    }

    pub fn get(&self, register: Reg) -> u64 {
        self.registers[self.first_register + register as usize]
    }

    pub fn set(&mut self, register: Reg, value: u64) {
        self.registers[self.first_register + register as usize] = value;
    }

    /// The offset of the current frame in local memory.
    fn frame(&self) -> usize {
        self.get(FRAME) as usize - LOCAL_START
    }

    fn enter(&mut self, function: &Function) {
        self.first_register = self.registers.len();
        self.registers.resize(self.first_register + function.registers, u64::from_le_bytes([POISON; 8]));
        function.constants.iter().for_each(|&(register, value)| self.set(register, value));
        let frame = self.local.bytes.len().next_multiple_of(function.frame_align);
        self.local.resize(frame + function.frame_size);
        self.set(FRAME, (LOCAL_START + frame) as u64);
        self.next = function.entry.unwrap_or_default();
    }

    fn pass(&mut self, from_frame: usize, from: Slot, to_frame: usize, to: Slot) {
        let (from, size, to) = (from_frame + from.offset, to.size, to_frame + to.offset);
        self.local.bytes.copy_within(from..from + size, to);
        self.local.written[to..to + size].fill(true);
    }

    fn call(&mut self, module: &Module, call: &Call, stack: usize) -> Outcome {
        let (callee, outer, local) = (&module.functions[call.function], self.frame(), self.local.bytes.len());
        if local + CALL_BYTES + callee.frame_size > stack {
            return fault(Error::IllegalAddress, "stack overflow");
        }
        self.callers.push(Caller { next: self.next, registers: self.first_register, local });
        self.local.resize(local + CALL_BYTES);
        self.enter(callee);
        for (&from, &to) in call.arguments.iter().zip(&callee.parameters) {
            self.pass(outer, from, self.frame(), to);
        }
        Ok(())
    }

    fn leave(&mut self, module: &Module) {
        let Some(caller) = self.callers.pop() else {
            self.state = State::Exited;
            return;
        };
        let inner = self.frame();
        self.registers.truncate(self.first_register);
        (self.next, self.first_register) = (caller.next, caller.registers);
        if let Op::Call(call) = &module.code[self.next - 1]
            && let (Some(from), Some(to)) = (module.functions[call.function].result, call.result)
        {
            self.pass(inner, from, self.frame(), to);
        }
        self.local.resize(caller.local);
    }

    /// Runs up to `budget` operations, fewer if the thread calls, returns, yields or has to wait.
    pub fn run(&mut self, machine: &mut Machine, block: &mut Surroundings, budget: u64) -> Outcome {
        let (launch, frame) = (machine.launch, self.frame());
        let module = &*launch.kernel.module;
        let code = &module.code[..];
        let registers = &mut self.registers[self.first_register..];
        let mut spaces = Spaces { global: &mut machine.global, shared: &mut block.shared, local: &mut self.local };
        let (mut next, mut left) = (self.next, budget);
        // Evaluates to an outcome's value, or ends the loop with its fault.
        macro_rules! check {
            ($outcome:expr) => {
                match $outcome {
                    Ok(value) => value,
                    Err(fault) => break Err(fault),
                }
            };
        }
        let last = loop {
            if left == 0 {
                break Ok(&Op::Yield);
            }
            let op = &code[next];
            (next, left) = (next + 1, left - 1);
            if let Some(sectors) = &mut machine.sectors
                && let Op::Load { at, .. } | Op::Store { at, .. } | Op::Atomic { at, .. } = op
            {
                sectors.note([block.index, self.index], next, at, registers[at.base as usize]);
            }
            match op {
                Op::Compute { f, to, from: [a, b, c, d], mask } => {
                    let get = |register: &Reg| registers[*register as usize];
                    registers[*to as usize] = f(get(a), get(b), get(c), get(d)) & mask;
                }
                Op::Load { at, to, signed: extends, mask } => {
                    let value = read(check!(spaces.access(at, registers[at.base as usize], true, false)).0);
                    let value = if *extends { signed(value, 8 * u64::from(at.size)) as u64 } else { value };
                    registers[*to as usize] = value & mask;
                }
                Op::Store { at, from } => {
                    write(
                        check!(spaces.access(at, registers[at.base as usize], false, true)).0,
                        registers[*from as usize],
                    );
                }
                Op::Atomic { at, f, to, from: [b, c] } => {
                    let (bytes, space) = check!(spaces.access(at, registers[at.base as usize], true, true));
                    let old = read(bytes);
                    write(
                        bytes,
                        f(old, registers[*b as usize], registers[*c as usize], (space != Space::Shared).into()),
                    );
                    registers[*to as usize] = old;
                }
                Op::Special { to, which } => {
                    let time = machine.instructions + budget - left;
                    registers[*to as usize] = match *which {
                        Special::Thread(axis) => self.coordinates[usize::from(axis)].into(),
                        Special::BlockSize(axis) => launch.block[usize::from(axis)].into(),
                        Special::Block(axis) => block.coordinates[usize::from(axis)].into(),
                        Special::GridSize(axis) => launch.grid[usize::from(axis)].into(),
                        Special::Derived(f) => f(self.index, block.index, time, launch.dynamic_shared.into()),
                    };
                }
                Op::Jump { target } => next = *target as usize,
                Op::JumpIf { condition, when, target } => {
                    if (registers[*condition as usize] != 0) == *when {
                        next = *target as usize;
                    }
                }
                Op::Switch { index, len } => match registers[*index as usize] {
                    index if index < u64::from(*len) => next += index as usize,
                    _ => break fault(Error::LaunchFailed, "out-of-range branch index"),
                },
                Op::Print(call) => check!(print::vprintf(&mut spaces, frame, call)),
                _ => break Ok(op),
            }
        };
        self.next = next;
        machine.instructions += budget - left;
        match last? {
            Op::Call(call) => self.call(module, call, launch.stack)?,
            Op::Return => self.leave(module),
            Op::Collective(collective) => self.state = State::Waiting(*collective),
            Op::Exit => self.state = State::Exited,
            Op::Trap => return fault(Error::LaunchFailed, "trap"),
            _ => {}
        }
        Ok(())
    }
}
