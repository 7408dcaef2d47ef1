//! Branches, calls, barriers and warp operations.

use super::access::SCOPES;
use super::scope::{Builder, SINK, Symbol};
use super::syntax::{Instruction, Operand, PRED, Parsed, U32};
use super::{Call, Collective, CollectiveKind, Op, Slot, Space, ZERO};

impl<'a> Builder<'a> {
    pub fn control(&mut self, it: &mut Instruction<'a>) -> Parsed {
        if matches!(it.name, "bra" | "brx" | "call" | "ret") {
            it.flag("uni");
        }
        match (it.name, &std::mem::take(&mut it.operands)[..]) {
            ("bra", &[Operand::Name(label)]) => self.jump(Op::Jump { target: 0 }, label),
            ("brx", [index, Operand::Name(table)]) if it.flag("idx") => {
                let labels = self.tables.get(table).cloned().ok_or("unknown list of branch targets")?;
                let index = self.source(index, U32)?;
                self.emit(Op::Switch { index, len: labels.len() as u32 });
                labels.into_iter().for_each(|label| self.jump(Op::Jump { target: 0 }, label));
            }
            ("call", [Operand::List(result), rest @ ..]) => self.call(result, rest)?,
            ("call", rest) => self.call(&[], rest)?,
            ("ret", []) => self.emit(Op::Return),
            ("exit", []) => self.emit(Op::Exit),
            ("trap", []) => self.emit(Op::Trap),
            ("nanosleep", [time]) => {
                self.source(time, it.ty("u32")?)?;
                self.emit(Op::Yield);
            }
            // Threads take turns, so memory is sequentially consistent and fences have nothing to do.
            ("membar", []) => drop(it.need("cta gl sys")?),
            ("fence", []) => drop((it.pick("sc acq_rel acquire release"), it.need(SCOPES)?)),
            _ => return Err(format!("bad operands for `{}`", it.name)),
        }
        Ok(())
    }

    fn call(&mut self, result: &[Operand], rest: &[Operand]) -> Parsed {
        let (name, arguments) = match rest {
            [Operand::Name(name)] => (*name, &[][..]),
            [Operand::Name(name), Operand::List(arguments)] => (*name, &arguments[..]),
            _ => return Err("only direct calls are known".into()),
        };
        let Some(Symbol::Function(function)) = self.lookup(name) else {
            return Err(format!("unknown function `{name}`"));
        };
        let callee = &self.module.functions[function];
        let slots = |operands: &[Operand], expected: &[Slot]| {
            let slot = |(operand, expected): (&Operand, &Slot)| match operand {
                Operand::Name(name) => match self.lookup(name)? {
                    Symbol::Place { space: Space::Argument, offset, size, .. } if size == expected.size => {
                        Some(Slot { offset: offset as usize, size })
                    }
                    _ => None,
                },
                _ => None,
            };
            let slots: Option<Vec<Slot>> = operands.iter().zip(expected).map(slot).collect();
            slots.filter(|_| operands.len() == expected.len()).ok_or(format!("the call does not match `{name}`"))
        };
        let (arguments, result) =
            (slots(arguments, &callee.parameters)?, slots(result, callee.result.as_slice())?.pop());
        let call = Box::new(Call { function, arguments, result });
        if name == "vprintf" && call.arguments.iter().map(|slot| slot.size).eq([8, 8]) {
            self.emit(Op::Print(call));
        } else {
            self.function.callees.push(function);
            self.emit(Op::Call(call));
        }
        Ok(())
    }

    pub fn collective(&mut self, it: &mut Instruction) -> Parsed {
        let collective = match it.name {
            "activemask" => {
                let ty = it.ty("b32")?;
                Collective::ActiveMask { to: self.signature(it, ty, &[])?.0 }
            }
            "bar" | "barrier" if !it.modifiers.contains(&"warp") => self.barrier(it)?,
            _ => self.warp_operation(it)?,
        };
        self.emit(Op::Collective(collective));
        Ok(())
    }

    fn barrier(&mut self, it: &mut Instruction) -> Parsed<Collective> {
        it.flag("cta");
        let aligned = it.name == "bar" || it.flag("aligned");
        let (mut kind, mut to, mut from, mut operands) =
            (CollectiveKind::Sync, SINK, ZERO, std::mem::take(&mut it.operands));
        if it.need("sync red")? == "red" {
            let ty;
            (kind, ty) = match it.need("popc and or")? {
                "popc" => (CollectiveKind::Count, it.ty("u32")?),
                "and" => (CollectiveKind::All, it.ty("pred")?),
                _ => (CollectiveKind::Any, it.ty("pred")?),
            };
            let [result, middle @ .., predicate] = &operands[..] else { return Err("too few operands".into()) };
            (to, from, operands) = (self.target(result, ty)?, self.source(predicate, PRED)?, middle.to_vec());
        }
        let (id, threads) = match &operands[..] {
            [id] => (self.source(id, U32)?, ZERO),
            [id, threads] => (self.source(id, U32)?, self.source(threads, U32)?),
            _ => return Err("a barrier takes its number, and perhaps a count".into()),
        };
        Ok(Collective::Barrier { kind, aligned, id, threads, from, to })
    }

    fn warp_operation(&mut self, it: &mut Instruction) -> Parsed<Collective> {
        it.need("sync")?;
        let mask = self.source(&it.operands.pop().ok_or("too few operands")?, U32)?;
        let mode = it.need(match it.name {
            "shfl" => "up down bfly idx",
            "vote" => "all any uni ballot",
            "match" => "any all",
            _ => "warp",
        })?;
        let kind = match (it.name, mode) {
            ("match", "any") => CollectiveKind::MatchAny,
            ("match", _) => CollectiveKind::MatchAll,
            (_, "up") => CollectiveKind::Up,
            (_, "down") => CollectiveKind::Down,
            (_, "bfly") => CollectiveKind::Butterfly,
            (_, "idx") => CollectiveKind::Index,
            (_, "all") => CollectiveKind::All,
            (_, "any") => CollectiveKind::Any,
            (_, "uni") => CollectiveKind::Uniform,
            (_, "ballot") => CollectiveKind::Ballot,
            _ => CollectiveKind::Sync,
        };
        let (mut from, mut results) = ([ZERO; 3], (SINK, SINK));
        match it.name {
            "shfl" => {
                let (ty, [to, a, b, c]) = (it.ty("b32")?, it.operands()?);
                (from, results) =
                    ([self.source(&a, ty)?, self.source(&b, ty)?, self.source(&c, ty)?], self.targets(&to, ty)?);
            }
            "vote" => {
                let (ty, [to, a]) = (it.ty(if mode == "ballot" { "b32" } else { "pred" })?, it.operands()?);
                (from[0], results.0) = (self.source(&a, PRED)?, self.target(&to, ty)?);
            }
            "match" => {
                let (ty, [to, a]) = (it.ty("b32 b64")?, it.operands()?);
                (from[0], results) = (self.source(&a, ty)?, self.targets(&to, U32)?);
            }
            _ => [] = it.operands()?,
        }
        Ok(Collective::Warp { kind, mask, from, to: results.0, flag: results.1 })
    }
}
