//! Loads, stores, atomics and address spaces.

use super::float::{flush, single_bits};
use super::integer::COPY;
use super::scope::{Builder, SINK};
use super::syntax::{Instruction, Operand, PRED, Parsed, Type, U32};
use super::{Address, Compute, LOCAL_WINDOW, Op, PARAM_WINDOW, SHARED_WINDOW, Space, ZERO, low_bits};
use crate::order::Use;

const ELEMENTS: &str = "b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64";
pub const SCOPES: &str = "cta cluster gpu sys";
const U64: Type = Type { class: 'u', bits: 64 };

fn space_named(name: Option<&str>) -> Space {
    match name {
        None => Space::Generic,
        Some("global") => Space::Global,
        Some("const") => Space::Constant,
        Some("shared") => Space::Shared,
        Some("local") => Space::Local,
        Some(_) => Space::Param,
    }
}

fn add_singles(old: u64, b: u64, _: u64, global: u64) -> u64 {
    // In global memory the addition flushes subnormals.
    let adjust = |bits| if global != 0 { flush(bits) } else { bits };
    adjust(single_bits(f32::from_bits(adjust(old) as u32) + f32::from_bits(adjust(b) as u32)))
}

impl Builder<'_> {
    fn address(&mut self, operand: &Operand, mut space: Space, ty: Type, usage: Use) -> Parsed<Address> {
        let &Operand::Memory(name, mut offset) = operand else { return Err("expected an address".into()) };
        let mut base = ZERO;
        if let Some((own, register, start)) = name.and_then(|name| self.place(name)) {
            let in_frame = own == Space::Argument && matches!(space, Space::Param | Space::Local);
            if space != own && space != Space::Generic && !in_frame {
                return Err(format!("the variable is in {own:?} space, not {space:?}"));
            }
            (space, base, offset) = (own, register, start.wrapping_add(offset));
        } else if let Some(name) = name {
            let short = matches!(space, Space::Shared | Space::Local | Space::Param);
            base = self.register(&Operand::Name(name), if short { U32 } else { U64 }, true)?.0;
            if space == Space::Param && !self.function.is_kernel {
                space = Space::Argument;
            }
        }
        let offset = match i32::try_from(offset as i64) {
            Ok(offset) => offset,
            Err(_) if base == ZERO => {
                base = self.constant(offset);
                0
            }
            Err(_) => return Err("the offset does not fit in 32 bits".into()),
        };
        Ok(Address { base, offset, space, size: ty.bytes() as u8, align: ty.bytes() as u8, usage })
    }

    pub fn load_or_store(&mut self, it: &mut Instruction) -> Parsed {
        let (ty, storing) = (it.ty(ELEMENTS)?, it.name == "st");
        let space =
            space_named(it.pick(if storing { "global shared local param" } else { "global shared local param const" }));
        let ordering = it.pick(if storing { "weak volatile relaxed release" } else { "weak volatile relaxed acquire" });
        let usage = match ordering {
            None | Some("weak") => [Use::Read, Use::Write][usize::from(storing)],
            Some("volatile") => Use::Atomic,
            _ => it.need(SCOPES).map(|_| Use::Atomic)?,
        };
        it.pick(if storing { "wb cg cs wt" } else { "ca cg cs lu cv" });
        let usage = if !storing && space == Space::Global && it.flag("nc") { Use::ReadOnly } else { usage };
        let count = it.pick(if ty.bits == 64 { "v2" } else { "v2 v4" }).map_or(1, |v| if v == "v2" { 2 } else { 4 });
        let [first, second] = it.operands()?;
        let (place, values) = if storing { (first, second) } else { (second, first) };
        let values = if let Operand::List(values) = values { values } else { vec![values] };
        if values.len() != count {
            return Err(format!("expected {count} values"));
        }
        let mut at = self.address(&place, space, ty, usage)?;
        at.align *= count as u8;
        if count > 1 && !storing {
            // An element may overwrite the register that holds the address.
            at.base = self.step(64, COPY, &[at.base]);
        }
        for value in &values {
            let op = if storing {
                Op::Store { at, from: self.wide_source(value, ty)? }
            } else {
                let (to, bits) = self.register(value, ty, true)?;
                Op::Load { at, to, signed: ty.is_signed(), mask: low_bits(bits) }
            };
            self.emit(op);
            (at.offset, at.align) = (at.offset + i32::from(at.size), at.size);
        }
        Ok(())
    }

    pub fn atomic(&mut self, it: &mut Instruction) -> Parsed {
        let returns = it.name == "atom";
        it.pick(if returns { "relaxed acquire release acq_rel" } else { "relaxed release" });
        it.pick(SCOPES);
        let space = space_named(it.pick("global shared"));
        let swap = if returns { it.pick("cas exch") } else { None };
        let operation = swap.map_or_else(|| it.need("add min max inc dec and or xor"), Ok)?;
        let ty = it.ty(match operation {
            "add" => "u32 s32 u64 f32 f64",
            "min" | "max" => "u32 s32 u64 s64",
            "inc" | "dec" => "u32",
            "cas" => "b16 b32 b64",
            _ => "b32 b64",
        })?;
        let f: Compute = match (operation, ty.class, ty.bits) {
            ("add", 'f', 32) => add_singles,
            ("add", 'f', _) => |old, b, _, _| (f64::from_bits(old) + f64::from_bits(b)).to_bits(),
            ("add", ..) => |old, b, _, _| old.wrapping_add(b),
            ("min", 's', 32) => |old, b, _, _| (old as i32).min(b as i32) as u64,
            ("max", 's', 32) => |old, b, _, _| (old as i32).max(b as i32) as u64,
            ("min", 's', _) => |old, b, _, _| (old as i64).min(b as i64) as u64,
            ("max", 's', _) => |old, b, _, _| (old as i64).max(b as i64) as u64,
            ("min", ..) => |old, b, _, _| old.min(b),
            ("max", ..) => |old, b, _, _| old.max(b),
            ("inc", ..) => |old, b, _, _| if old >= b { 0 } else { old + 1 },
            ("dec", ..) => |old, b, _, _| if old == 0 || old > b { b } else { old - 1 },
            ("and", ..) => |old, b, _, _| old & b,
            ("or", ..) => |old, b, _, _| old | b,
            ("xor", ..) => |old, b, _, _| old ^ b,
            ("cas", ..) => |old, b, c, _| if old == b { c } else { old },
            _ => |_, b, _, _| b,
        };
        let replacement = if operation == "cas" { it.operands.pop() } else { None };
        let replacement = replacement.map_or(Ok(ZERO), |operand| self.source(&operand, ty))?;
        let to = if returns && !it.operands.is_empty() { self.target(&it.operands.remove(0), ty)? } else { SINK };
        let [place, value] = it.operands()?;
        let (at, value) = (self.address(&place, space, ty, Use::Atomic)?, self.source(&value, ty)?);
        self.emit(Op::Atomic { at, f, to, from: [value, replacement] });
        if swap.is_some() {
            // It may be spinning on a lock, whose holder should run.
            self.emit(Op::Yield);
        }
        Ok(())
    }

    pub fn address_space(&mut self, it: &mut Instruction) -> Parsed {
        let space = space_named(Some(it.need(if it.name == "cvta" {
            "global shared local param const"
        } else {
            "global shared local"
        })?));
        let window = self.constant(match space {
            Space::Shared => SHARED_WINDOW,
            Space::Local => LOCAL_WINDOW,
            Space::Param => PARAM_WINDOW,
            _ => 0,
        });
        let from_generic = it.name == "cvta" && it.flag("to");
        let (result, f): (Type, Compute) = match it.name {
            "isspacep" if space == Space::Global => (PRED, |a, _, _, _| (a < SHARED_WINDOW).into()),
            "isspacep" => (PRED, |a, window, _, _| (a >> 32 == window >> 32).into()),
            _ if from_generic => (it.ty("u64")?, |a, window, _, _| a.wrapping_sub(window)),
            _ => (it.ty("u64")?, |a, window, _, _| a.wrapping_add(window)),
        };
        let (to, from) = self.signature(it, result, &[U64])?;
        self.compute(to, result.bits, f, &[from[0], window]);
        Ok(())
    }
}
