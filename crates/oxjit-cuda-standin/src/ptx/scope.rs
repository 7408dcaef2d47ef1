//! Names, registers and operands of the function being decoded.

use rustc_hash::FxHashMap;

use super::syntax::{Instruction, Operand, PRED, Parsed, Type};
use super::{Compute, FRAME, Function, Module, Op, Reg, SHARED_SHIFT, Space, Special, ZERO, low_bits};
use crate::settings::MULTIPROCESSORS;

/// Takes results that nothing reads.
pub const SINK: Reg = FRAME + 1;
pub const CARRY: Reg = FRAME + 2;

#[derive(Clone, Copy)]
pub enum Symbol {
    Register(Reg, Type),
    /// `%r<9>`
    Registers {
        first: Reg,
        ty: Type,
        count: usize,
    },
    Place {
        space: Space,
        base: Reg,
        offset: u64,
        size: usize,
    },
    Function(usize),
}

#[derive(Default)]
pub struct Builder<'a> {
    pub module: Module,
    pub function: Function,
    pub scopes: Vec<FxHashMap<&'a str, Symbol>>,
    pub tables: FxHashMap<&'a str, Vec<&'a str>>,
    pub line: u32,
    labels: FxHashMap<&'a str, u32>,
    jumps: Vec<(usize, &'a str)>,
    constants: FxHashMap<u64, Reg>,
    /// Registers for the steps of one instruction, and how many of them it has taken.
    scratch: (Vec<Reg>, usize),
}

fn special(name: &str) -> Option<(Special, u64)> {
    if let Some((name, axis)) = name.split_once('.') {
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis)? as u8;
        let which = match name {
            "%tid" => Special::Thread(axis),
            "%ntid" => Special::BlockSize(axis),
            "%ctaid" => Special::Block(axis),
            "%nctaid" => Special::GridSize(axis),
            _ => return None,
        };
        return Some((which, 32));
    }
    let (f, bits): (Compute, u64) = match name {
        "WARP_SZ" => (|_, _, _, _| 32, 32),
        "%laneid" => (|thread, _, _, _| thread % 32, 32),
        "%warpid" => (|thread, _, _, _| thread / 32, 32),
        "%nwarpid" => (|_, _, _, _| 64, 32),
        "%smid" => (|_, block, _, _| block % u64::from(MULTIPROCESSORS), 32),
        "%nsmid" => (|_, _, _, _| MULTIPROCESSORS.into(), 32),
        "%lanemask_eq" => (|thread, _, _, _| 1 << (thread % 32), 32),
        "%lanemask_lt" => (|thread, _, _, _| (1 << (thread % 32)) - 1, 32),
        "%lanemask_le" => (|thread, _, _, _| (2 << (thread % 32)) - 1, 32),
        "%lanemask_ge" => (|thread, _, _, _| (u32::MAX << (thread % 32)).into(), 32),
        "%lanemask_gt" => (|thread, _, _, _| (u32::MAX << (thread % 32) << 1).into(), 32),
        "%clock" => (|_, _, time, _| time & low_bits(32), 32),
        "%clock64" | "%globaltimer" => (|_, _, time, _| time, 64),
        "%dynamic_smem_size" => (|_, _, _, bytes| bytes, 32),
        _ => return None,
    };
    Some((Special::Derived(f), bits))
}

impl<'a> Builder<'a> {
    pub fn new(module: Module) -> Self {
        Builder { module, scopes: vec![FxHashMap::default()], ..Builder::default() }
    }

    /// Starts a function or its declaration, and returns its index.
    pub fn begin(&mut self, function: Function, name: &'a str) -> Parsed<usize> {
        let index = match self.lookup(name) {
            Some(Symbol::Function(index)) if self.module.functions[index].entry.is_none() => index,
            _ => {
                self.declare(name, Symbol::Function(self.module.functions.len()))?;
                self.module.functions.push(Function::default());
                self.module.functions.len() - 1
            }
        };
        self.function = Function { registers: CARRY as usize + 1, frame_align: 1, ..function };
        (self.constants, self.scratch) = (FxHashMap::from_iter([(0, ZERO)]), Default::default());
        self.scopes.push(FxHashMap::default());
        Ok(index)
    }

    pub fn end(&mut self, index: usize) -> Parsed {
        for (at, label) in std::mem::take(&mut self.jumps) {
            let target = *self.labels.get(label).ok_or_else(|| format!("unknown label `{label}`"))?;
            self.aim(at, target);
        }
        self.labels.clear();
        self.scopes.pop();
        self.function.constants = self.constants.drain().map(|(value, register)| (register, value)).collect();
        self.module.functions[index] = std::mem::take(&mut self.function);
        Ok(())
    }

    pub fn declare(&mut self, name: &'a str, symbol: Symbol) -> Parsed {
        let earlier = self.scopes.last_mut().and_then(|scope| scope.insert(name, symbol));
        earlier.map_or(Ok(()), |_| Err(format!("`{name}` is declared twice")))
    }

    pub fn declare_registers(&mut self, name: &'a str, ty: Type, count: Option<usize>) -> Parsed {
        let first = self.new_registers(count.unwrap_or(1));
        self.declare(name, count.map_or(Symbol::Register(first, ty), |count| Symbol::Registers { first, ty, count }))
    }

    pub fn lookup(&self, name: &str) -> Option<Symbol> {
        let (stem, digits) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        self.scopes.iter().rev().find_map(|scope| match (scope.get(stem), digits.parse::<usize>()) {
            (Some(&Symbol::Registers { first, ty, count }), Ok(index)) if index < count => {
                Some(Symbol::Register(first + index as Reg, ty))
            }
            _ => scope.get(name).copied(),
        })
    }

    pub fn label(&mut self, name: &'a str) -> Parsed {
        let earlier = self.labels.insert(name, self.module.code.len() as u32);
        earlier.map_or(Ok(()), |_| Err(format!("`{name}` is declared twice")))
    }

    fn new_registers(&mut self, count: usize) -> Reg {
        self.function.registers += count;
        (self.function.registers - count) as Reg
    }

    pub fn constant(&mut self, value: u64) -> Reg {
        if !self.constants.contains_key(&value) {
            let register = self.new_registers(1);
            self.constants.insert(value, register);
        }
        self.constants[&value]
    }

    pub fn temporary(&mut self) -> Reg {
        if self.scratch.1 == self.scratch.0.len() {
            let register = self.new_registers(1);
            self.scratch.0.push(register);
        }
        self.scratch.1 += 1;
        self.scratch.0[self.scratch.1 - 1]
    }

    pub fn emit(&mut self, op: Op) {
        self.module.code.push(op);
        self.module.lines.push(self.line);
    }

    pub fn jump(&mut self, op: Op, label: &'a str) {
        self.jumps.push((self.module.code.len(), label));
        self.emit(op);
    }

    fn aim(&mut self, at: usize, to: u32) {
        if let Op::Jump { target } | Op::JumpIf { target, .. } = &mut self.module.code[at] {
            *target = to;
        }
    }

    pub fn compute(&mut self, to: Reg, bits: u64, f: Compute, operands: &[Reg]) {
        let from = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(ZERO));
        self.emit(Op::Compute { f, to, from, mask: low_bits(bits) });
    }

    /// Computes into a temporary.
    pub fn step(&mut self, bits: u64, f: Compute, operands: &[Reg]) -> Reg {
        let to = self.temporary();
        self.compute(to, bits, f, operands);
        to
    }

    /// Computes into the register that an operand names.
    pub fn assign(&mut self, to: &Operand, ty: Type, f: Compute, operands: &[Reg]) -> Parsed {
        self.target(to, ty).map(|to| self.compute(to, ty.bits, f, operands))
    }

    /// A register and its width. `ld`, `st` and `cvt` accept one that is `wider` than their type.
    pub fn register(&self, operand: &Operand, ty: Type, wider: bool) -> Parsed<(Reg, u64)> {
        let &Operand::Name(name) = operand else { return Err("expected a register".into()) };
        match self.lookup(name) {
            None if name == "_" => Ok((SINK, ty.bits)),
            Some(Symbol::Register(register, own)) if own.bits == ty.bits || wider && own.bits > ty.bits => {
                Ok((register, own.bits))
            }
            Some(Symbol::Register(_, own)) => Err(format!("`{name}` has {} bits, not {}", own.bits, ty.bits)),
            _ => Err(format!("`{name}` is not a declared register")),
        }
    }

    pub fn target(&self, operand: &Operand, ty: Type) -> Parsed<Reg> {
        Ok(self.register(operand, ty, false)?.0)
    }

    /// The registers of `value|predicate`, where the predicate is optional.
    pub fn targets(&self, operand: &Operand, ty: Type) -> Parsed<(Reg, Reg)> {
        let &Operand::Pair(value, flag) = operand else { return Ok((self.target(operand, ty)?, SINK)) };
        Ok((self.target(&Operand::Name(value), ty)?, self.target(&Operand::Name(flag), PRED)?))
    }

    /// A variable's space, and its address as a register and an offset.
    pub fn place(&mut self, name: &str) -> Option<(Space, Reg, u64)> {
        let Symbol::Place { space, base, offset, .. } = self.lookup(name)? else { return None };
        if space == Space::Shared {
            self.function.shared.push((offset >> SHARED_SHIFT) as usize - 1);
        }
        Some((space, base, offset))
    }

    pub fn source(&mut self, operand: &Operand, ty: Type) -> Parsed<Reg> {
        let (name, displacement) = match *operand {
            Operand::Integer(value) if ty == PRED => return Ok(self.constant((value != 0).into())),
            Operand::Integer(value) if !ty.is_float() || ty.bits == 16 => {
                return Ok(self.constant(value & low_bits(ty.bits)));
            }
            Operand::Float(value, bits) if bits == ty.bits => return Ok(self.constant(value)),
            Operand::Not(name) if ty == PRED => {
                let predicate = self.target(&Operand::Name(name), PRED)?;
                return Ok(self.step(1, |a, _, _, _| !a, &[predicate]));
            }
            Operand::Name(name) if name != "_" => (name, None),
            Operand::Displaced(name, offset) => (name, Some(offset)),
            _ => return Err("an operand does not fit the instruction's type".into()),
        };
        if let Some((_, base, offset)) = self.place(name) {
            let offset = self.constant(offset.wrapping_add(displacement.unwrap_or(0)));
            return Ok(self.step(ty.bits, |a, b, _, _| a.wrapping_add(b), &[base, offset]));
        }
        match special(name) {
            Some((which, bits)) if bits == ty.bits && displacement.is_none() => {
                let to = self.temporary();
                self.emit(Op::Special { to, which });
                Ok(to)
            }
            _ => self.target(operand, ty),
        }
    }

    pub fn wide_source(&mut self, operand: &Operand, ty: Type) -> Parsed<Reg> {
        self.register(operand, ty, true).map(|(register, _)| register).or_else(|_| self.source(operand, ty))
    }

    /// Takes the operands: a target of type `result`, then one source of each of `types`.
    pub fn signature(&mut self, it: &mut Instruction, result: Type, types: &[Type]) -> Parsed<(Reg, Vec<Reg>)> {
        if it.operands.len() != types.len() + 1 {
            return Err(format!("`{}` takes {} operands here", it.name, types.len() + 1));
        }
        let sources = it.operands[1..].iter().zip(types).map(|(operand, &ty)| self.source(operand, ty));
        let sources = sources.collect::<Parsed<_>>()?;
        Ok((self.target(&it.operands[0], result)?, sources))
    }

    pub fn instruction(&mut self, mut it: Instruction<'a>, guard: Option<(bool, &'a str)>) -> Parsed {
        self.scratch.1 = 0;
        let start = self.module.code.len();
        if let Some((when, predicate)) = guard {
            let condition = self.target(&Operand::Name(predicate), PRED)?;
            if let ("bra", [] | ["uni"], &[Operand::Name(label)]) = (it.name, &it.modifiers[..], &it.operands[..]) {
                self.jump(Op::JumpIf { condition, when, target: 0 }, label);
                return Ok(());
            }
            self.emit(Op::JumpIf { condition, when: !when, target: 0 });
        }
        match it.name {
            "mov" => self.moving(&mut it),
            "ld" | "ldu" | "st" => self.load_or_store(&mut it),
            "atom" | "red" => self.atomic(&mut it),
            "cvta" | "isspacep" => self.address_space(&mut it),
            "cvt" => self.convert(&mut it),
            "setp" => self.compare(&mut it),
            "selp" => self.select(&mut it),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "nanosleep" | "membar" | "fence" => {
                self.control(&mut it)
            }
            "bar" | "barrier" | "shfl" | "vote" | "match" | "activemask" => self.collective(&mut it),
            _ if it.is_float() => self.float(&mut it),
            _ => self.integer(&mut it),
        }?;
        if guard.is_some() {
            self.aim(start, self.module.code.len() as u32);
        }
        it.modifiers.first().map_or(Ok(()), |modifier| Err(format!("unknown modifier `.{modifier}`")))
    }
}
