//! Gives iterators a position when they need one.
//!
//! A new `zip`, `enumerate`, `reversed`, `np.ndindex` or generator is only a description, which a loop walks from its
//! start at no cost. That is right as long as there is one copy of it and it is used once. So it is *positioned*, in
//! memory, just before it could be copied: when it is put in a variable that may be read twice, in a container, or on
//! the stack a second time. The library uses each iterator that it is given once.

use crate::Group;
use crate::bytecode::{Instr, Program};
use crate::trace::calls::closures::Outliving;
use crate::trace::{Traced, Tracer};
use crate::value::{Inner, Val};

pub fn is_description(val: &Val) -> bool {
    use Inner::{Enumerate, Generator, Indices, Reversed, Zip};
    matches!(val, Val::Group(Group::Inner(Zip | Enumerate | Reversed | Indices { .. } | Generator(_)), _))
}

/// Such a struct, as `a.flat` is, has a method `_positioned` that gives it a position.
fn lacks_position(val: &Val) -> bool {
    let Val::Group(Group::Struct(_, class), fields) = val else { return false };
    class.fields.iter().zip(&**fields).any(|(name, field)| &**name == "_position" && *field == Val::NONE)
}

/// What a struct holds is up to its class.
fn has_description(val: &Val) -> bool {
    match val {
        Val::Group(Group::Struct(..), _) => lacks_position(val),
        Val::Group(_, members) | Val::Union(_, members) => is_description(val) || members.iter().any(has_description),
        _ => false,
    }
}

impl Tracer<'_> {
    /// The value in a form whose copies share each iterator's position.
    pub fn positioned(&mut self, val: &Val) -> Traced {
        match val {
            _ if !has_description(val) => Ok(val.clone()),
            _ if val.is_generator() => self.generator_state(val),
            _ if is_description(val) => self.call_support("iter", std::slice::from_ref(val)),
            _ if lacks_position(val) => self.method("_positioned", std::slice::from_ref(val)),
            Val::Group(group, members) => {
                let members = members.iter().map(|member| self.positioned(member));
                Ok(Val::Group(group.clone(), members.collect::<Traced<_>>()?))
            }
            _ => self.split(std::slice::from_ref(val), &mut |tracer, vals| tracer.positioned(&vals[0])),
        }
    }

    /// What to put in a variable.
    pub fn positioned_for(&mut self, variable: usize, val: Val) -> Traced {
        let frame = self.frame();
        let program = &frame.closure.program;
        let is_use = |load| !(lacks_position(&val) && program.is_subscripted(load));
        let is_copied = || frame.cells[variable].is_some() || program.repeated_loads(variable).any(is_use);
        if !self.in_library() && has_description(&val) && is_copied() { self.positioned(&val) } else { Ok(val) }
    }

    /// The value as memory can keep it, for any number of reads and beyond any call.
    pub fn storable(&mut self, val: &Val) -> Traced {
        let val = self.with_strings(val)?;
        let val = self.positioned(&val)?;
        self.closed(&val, Outliving::From(0))
    }

    /// Without a generator, this is a sequence. Otherwise the first generator runs in place, and the others are
    /// stepped.
    pub fn zip(&mut self, args: &[Val]) -> Traced {
        let mut members = Vec::new();
        let mut first_generator = None;
        for (at, arg) in args.iter().enumerate() {
            let is_stepped = first_generator.is_some();
            let member = if is_stepped && arg.is_generator_state() { arg.clone() } else { self.iterable(arg)? };
            if member.is_generator() {
                first_generator.get_or_insert(at);
            } else if !member.is_generator_state() {
                self.length(&member)?;
            }
            members.push(if is_stepped && member.is_generator() { self.generator_state(&member)? } else { member });
        }
        let Some(at) = first_generator else { return Ok(Val::inner(Inner::Zip, members)) };
        let [before, after] = [&members[..at], &members[at + 1..]].map(|others| Val::tuple(others.to_vec()));
        self.method("__zip__", &[before, members[at].clone(), after])
    }
}

impl Program {
    /// The instructions that read a value which may be read again.
    fn repeated_loads(&self, variable: usize) -> impl Iterator<Item = usize> {
        let is_load = move |&at: &usize| self.instrs[at].0 == Instr::Load(variable);
        (0..self.instrs.len()).filter(is_load).filter(move |&at| self.is_live_after(at, variable))
    }
}
