//! Integer and bit instructions, moves, comparisons and selection.

use super::scope::{Builder, CARRY, SINK};
use super::syntax::{Instruction, Operand, PRED, Parsed, Type, U32};
use super::{Compute, low_bits, signed};

const NUMBERS: &str = "u16 u32 u64 s16 s32 s64";
const BITS: &str = "b16 b32 b64";
const VALUES: &str = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64";
pub const COPY: Compute = |a, _, _, _| a;

/// The outcomes of a comparison, as bits.
const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

fn outcome<T: PartialOrd>(a: T, b: T, wanted: u64) -> u64 {
    let ordered = (u64::from(a < b) * LESS) | (u64::from(a == b) * EQUAL) | (u64::from(a > b) * GREATER);
    u64::from(if ordered == 0 { UNORDERED } else { ordered } & wanted != 0)
}

fn extract(value: u64, position: u64, len: u64, bits: u64, is_signed: bool) -> u64 {
    let (position, len) = (position & 0xFF, len & 0xFF);
    if len == 0 {
        return 0;
    }
    let kept = len.min(bits.saturating_sub(position));
    let negative = is_signed && value >> (position + len - 1).min(bits - 1) & 1 == 1;
    let field = if kept == 0 { 0 } else { low_bits(kept) };
    (value.unbounded_shr(position as u32) & field) | if negative { !field } else { 0 }
}

fn insert(field: u64, base: u64, position: u64, len: u64) -> u64 {
    let (position, len) = (position as u8 as u32, len as u8 as u32);
    let mask = (!u64::MAX.unbounded_shl(len)).unbounded_shl(position);
    (base & !mask) | (field.unbounded_shl(position) & mask)
}

fn permute(a: u64, b: u64, selectors: u64, _: u64) -> u64 {
    (0..4).fold(0, |result, index| {
        let selector = selectors >> (4 * index);
        let byte = ((b << 32 | a) >> (8 * (selector & 7))) as u8;
        result | u64::from(if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }) << (8 * index)
    })
}

fn truth_table(a: u64, b: u64, c: u64, table: u64) -> u64 {
    let literal = |value: u64, wanted: u64| if wanted == 0 { !value } else { value };
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |result, row| result | (literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1)))
}

fn logic(name: &str) -> Compute {
    match name {
        "and" => |a, b, _, _| a & b,
        "or" => |a, b, _, _| a | b,
        _ => |a, b, _, _| a ^ b,
    }
}

impl Builder<'_> {
    /// Each function gets the sources and then, if there is room, the width `w` in the last place.
    pub fn integer(&mut self, it: &mut Instruction) -> Parsed {
        let ty = it.ty(match it.name {
            "add" | "sub" | "addc" | "subc" | "mul" | "mad" | "div" | "rem" | "min" | "max" => NUMBERS,
            "abs" | "neg" => "s16 s32 s64",
            "and" | "or" | "xor" | "not" => "pred b16 b32 b64",
            "shl" | "cnot" => BITS,
            "shr" => "b16 b32 b64 u16 u32 u64 s16 s32 s64",
            "popc" | "clz" | "brev" | "bfi" => "b32 b64",
            "bfe" | "bfind" => "u32 u64 s32 s64",
            "prmt" | "shf" | "lop3" => "b32",
            "szext" => "u32 s32",
            other => return Err(format!("unknown instruction `{other}`")),
        })?;
        if matches!(it.name, "addc" | "subc") || matches!(it.name, "add" | "sub") && it.modifiers == ["cc"] {
            return self.with_carry(it, ty);
        }
        let mut result = if matches!(it.name, "popc" | "clz" | "bfind") { U32 } else { ty };
        let variant = match it.name {
            "mul" | "mad" if ty.bits < 64 => it.need("lo hi wide")?,
            "mul" | "mad" => it.need("lo hi")?,
            "shf" => it.need("l r")?,
            "bfind" => it.pick("shiftamt").unwrap_or_default(),
            _ => "",
        };
        if variant == "wide" {
            result.bits *= 2;
        }
        let clamp = matches!(it.name, "shf" | "szext") && it.need("wrap clamp")? == "clamp";
        let types: &[Type] = match it.name {
            "abs" | "neg" | "not" | "cnot" | "popc" | "clz" | "brev" | "bfind" => &[ty],
            "shl" | "shr" | "szext" => &[ty, U32],
            "mad" | "prmt" | "shf" => &[ty, ty, result],
            "bfe" => &[ty, U32, U32],
            "bfi" | "lop3" => &[ty, ty, U32, U32],
            _ => &[ty, ty],
        };
        let (to, mut from) = self.signature(it, result, types)?;
        if let ("shf" | "szext", Some(amount)) = (it.name, from.last_mut()) {
            *amount = self.step(32, if clamp { |n, _, _, _| n.min(32) } else { |n, _, _, _| n & 31 }, &[*amount]);
        }
        let f: Compute = match (it.name, variant, ty.is_signed()) {
            ("add", ..) => |a, b, _, _| a.wrapping_add(b),
            ("sub", ..) => |a, b, _, _| a.wrapping_sub(b),
            ("mul" | "mad", "hi", false) => |a, b, c, w| (((a as u128 * b as u128) >> w) as u64).wrapping_add(c),
            ("mul" | "mad", "hi", true) => {
                |a, b, c, w| (((signed(a, w) as i128 * signed(b, w) as i128) >> w) as u64).wrapping_add(c)
            }
            ("mul" | "mad", "wide", true) => |a, b, c, w| ((signed(a, w) * signed(b, w)) as u64).wrapping_add(c),
            ("mul" | "mad", ..) => |a, b, c, _| a.wrapping_mul(b).wrapping_add(c),
            // Dividing by zero gives an unspecified value, and no fault.
            ("div" | "rem", _, is_signed) => match (it.name, is_signed) {
                ("div", false) => |a, b, _, _| a.checked_div(b).unwrap_or(u64::MAX),
                (_, false) => |a, b, _, _| a.checked_rem(b).unwrap_or(u64::MAX),
                ("div", _) => {
                    |a, b, _, w| if b == 0 { u64::MAX } else { signed(a, w).wrapping_div(signed(b, w)) as u64 }
                }
                _ => |a, b, _, w| if b == 0 { u64::MAX } else { signed(a, w).wrapping_rem(signed(b, w)) as u64 },
            },
            ("min", _, false) => |a, b, _, _| a.min(b),
            ("max", _, false) => |a, b, _, _| a.max(b),
            ("min", ..) => |a, b, _, w| signed(a, w).min(signed(b, w)) as u64,
            ("max", ..) => |a, b, _, w| signed(a, w).max(signed(b, w)) as u64,
            ("abs", ..) => |a, _, _, w| signed(a, w).unsigned_abs(),
            ("neg", ..) => |a, _, _, _| a.wrapping_neg(),
            ("not", ..) => |a, _, _, _| !a,
            ("cnot", ..) => |a, _, _, _| (a == 0).into(),
            ("shl", ..) => |a, n, _, _| a.unbounded_shl(n as u32),
            ("shr", _, false) => |a, n, _, _| a.unbounded_shr(n as u32),
            ("shr", ..) => |a, n, _, w| (signed(a, w) >> n.min(63)) as u64,
            ("shf", "l", _) => |a, b, n, _| (b << 32 | a) << n >> 32,
            ("shf", ..) => |a, b, n, _| (b << 32 | a) >> n,
            ("szext", _, false) => |a, n, _, _| extract(a, 0, n, 32, false),
            ("szext", ..) => |a, n, _, _| extract(a, 0, n, 32, true),
            ("popc", ..) => |a, _, _, _| a.count_ones().into(),
            ("clz", ..) => |a, _, _, w| u64::from(a.leading_zeros()) + w - 64,
            ("brev", ..) => |a, _, _, w| a.reverse_bits() >> (64 - w),
            ("bfe", _, false) => |a, position, len, w| extract(a, position, len, w, false),
            ("bfe", ..) => |a, position, len, w| extract(a, position, len, w, true),
            ("bfi", ..) => insert,
            ("prmt", ..) => permute,
            ("lop3", ..) => truth_table,
            ("bfind", _, is_signed) => {
                if is_signed {
                    let width = self.constant(ty.bits);
                    from[0] = self.step(ty.bits, |a, w, _, _| if signed(a, w) < 0 { !a } else { a }, &[from[0], width]);
                }
                match variant {
                    "" => |a, _, _, _| a.checked_ilog2().map_or(u64::MAX, u64::from),
                    _ => |a, _, _, w| a.checked_ilog2().map_or(u64::MAX, |top| w - 1 - u64::from(top)),
                }
            }
            (name, ..) => logic(name),
        };
        if from.len() < 4 {
            from.resize(3, super::ZERO);
            from.push(self.constant(ty.bits));
        }
        self.compute(to, result.bits, f, &from);
        Ok(())
    }

    fn with_carry(&mut self, it: &mut Instruction, ty: Type) -> Parsed {
        let (to, mut from) = self.signature(it, ty, &[ty, ty])?;
        from.extend([if it.name.ends_with('c') { CARRY } else { super::ZERO }, self.constant(ty.bits)]);
        let (value, carry): (Compute, Compute) = match it.name.starts_with("add") {
            true => (
                |a, b, c, _| a.wrapping_add(b).wrapping_add(c),
                |a, b, c, w| ((a as u128 + b as u128 + c as u128) >> w) as u64,
            ),
            false => (
                |a, b, c, _| a.wrapping_sub(b).wrapping_sub(c),
                |a, b, c, _| (b as u128 + c as u128 > a as u128).into(),
            ),
        };
        let value = self.step(ty.bits, value, &from);
        if it.flag("cc") {
            self.compute(CARRY, 1, carry, &from);
        }
        self.compute(to, ty.bits, COPY, &[value]);
        Ok(())
    }

    pub fn moving(&mut self, it: &mut Instruction) -> Parsed {
        let ty = if it.flag("pred") { PRED } else { it.ty(VALUES)? };
        let part = |parts: &[Operand]| match parts.len() {
            2 | 4 if ty.class == 'b' => Ok(Type { class: 'b', bits: ty.bits / parts.len() as u64 }),
            _ => Err("a vector must have two or four elements, and a bit type"),
        };
        match it.operands()? {
            [Operand::List(parts), whole] => {
                let (part, whole) = (part(&parts)?, self.source(&whole, ty)?);
                (0..).zip(&parts).try_for_each(|(index, to)| {
                    let shift = self.constant(index * part.bits);
                    self.assign(to, part, |a, n, _, _| a >> n, &[whole, shift])
                })
            }
            [to, Operand::List(parts)] => {
                let (part, mut whole) = (part(&parts)?, super::ZERO);
                for from in parts.iter().rev() {
                    let from = [whole, self.source(from, part)?, self.constant(part.bits)];
                    whole = self.step(ty.bits, |high, low, n, _| high << n | low, &from);
                }
                self.assign(&to, ty, COPY, &[whole])
            }
            [to, from] => self.source(&from, ty).and_then(|from| self.assign(&to, ty, COPY, &[from])),
        }
    }

    pub fn select(&mut self, it: &mut Instruction) -> Parsed {
        let ty = it.ty(VALUES)?;
        let (to, from) = self.signature(it, ty, &[ty, ty, PRED])?;
        self.compute(to, ty.bits, |a, b, c, _| if c != 0 { a } else { b }, &from);
        Ok(())
    }

    pub fn compare(&mut self, it: &mut Instruction) -> Parsed {
        let ty = if it.flag("f16") { Type { class: 'f', bits: 16 } } else { it.ty(VALUES)? };
        let relation = it.need(match ty.class {
            'b' => "eq ne",
            's' => "eq ne lt le gt ge",
            'u' => "eq ne lt le gt ge lo ls hi hs",
            _ => "eq ne lt le gt ge equ neu ltu leu gtu geu num nan",
        })?;
        let wanted = match relation.trim_end_matches('u') {
            "eq" => EQUAL,
            "ne" => LESS | GREATER,
            "lt" | "lo" => LESS,
            "le" | "ls" => LESS | EQUAL,
            "gt" | "hi" => GREATER,
            "ge" | "hs" => GREATER | EQUAL,
            "num" => LESS | EQUAL | GREATER,
            _ => UNORDERED,
        } | if relation.ends_with('u') { UNORDERED } else { 0 };
        let f: Compute = match (ty.class, ty.bits) {
            ('s', _) => |a, b, wanted, w| outcome(signed(a, w), signed(b, w), wanted),
            ('f', 32) => |a, b, wanted, _| outcome(f32::from_bits(a as u32), f32::from_bits(b as u32), wanted),
            ('f', _) => |a, b, wanted, _| outcome(f64::from_bits(a), f64::from_bits(b), wanted),
            _ => |a, b, wanted, _| outcome(a, b, wanted),
        };
        let combination = it.pick("and or xor");
        let other = combination.and_then(|_| it.operands.pop());
        let [to, a, b] = it.operands()?;
        let mut from = [self.source(&a, ty)?, self.source(&b, ty)?, self.constant(wanted), self.constant(ty.bits)];
        if ty.is_float() {
            let flush = ty.bits == 32 && it.flag("ftz");
            self.prepare_floats(&mut from[..2], ty, flush);
        }
        let (holds, fails) = self.targets(&to, PRED)?;
        if other.is_none() && fails == SINK {
            self.compute(holds, 1, f, &from);
            return Ok(());
        }
        let other = self.source(&other.unwrap_or(Operand::Integer(1)), PRED)?;
        let (other, plain) = (self.step(1, COPY, &[other]), self.step(1, f, &from));
        let (combine, negated) = (logic(combination.unwrap_or("and")), self.step(1, |a, _, _, _| !a, &[plain]));
        self.compute(holds, 1, combine, &[plain, other]);
        self.compute(fails, 1, combine, &[negated, other]);
        Ok(())
    }
}
