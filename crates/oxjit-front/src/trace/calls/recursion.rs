//! A call of a function that is already being traced. It cannot be traced in place, as that would never end.

use crate::trace::calls::closures::Outliving;
use crate::trace::{Closure, Stop, Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{Constant, Group, Static};
use oxjit_ir::{Diagnostic, Fault};

impl Tracer<'_> {
    pub fn is_active(&self, closure: &Closure) -> bool {
        self.frames.iter().any(|frame| frame.closure.program.code.handle == closure.program.code.handle)
    }

    /// Whether a call of an inner function is its own, or one of those that it has led to.
    pub fn is_recursion(&self, closure: &Closure) -> bool {
        let is_same =
            |other: &Closure| other.program.code.handle == closure.program.code.handle && other.free == closure.free;
        !closure.library && !closure.free.is_empty() && self.frames.iter().any(|frame| is_same(&frame.closure))
    }

    /// The arguments with types that stay the same from one depth to the next.
    pub fn for_recursion(&mut self, args: &[Val]) -> Traced<Vec<Val>> {
        let mut settled = Vec::new();
        for arg in args {
            // An instance in the making is followed only into calls that are traced in place.
            self.share_any(&arg.ty(), &|_, _| false)?;
            let is_computed = arg.as_str().is_some_and(|text| !self.is_written(text));
            settled.push(if is_computed { self.run_time_text(arg)? } else { self.materialise(arg.clone())? });
        }
        Ok(settled)
    }

    fn is_written(&self, text: &str) -> bool {
        let mut constants = self.memory.programs.values().flat_map(|program| &program.code.constants);
        constants.any(|constant| matches!(constant, Constant::Static(Static::Str(own)) if **own == *text))
    }

    /// An inner function is closed first, and then compiled as any other. Its captures are further parameters.
    pub fn call_inner_again(&mut self, callee: &Val, args: &[Val]) -> Traced {
        let args = self.for_recursion(args)?;
        let apart = self.attempt(|tracer| {
            let all = tracer.closed(&Val::tuple([std::slice::from_ref(callee), &args].concat()), Outliving::From(0))?;
            let all = all.items().map_or(&[][..], |all| all);
            let (closure, captured) = tracer.parts_of_closure(&all[0])?;
            let args = [&all[1..], captured].concat();
            if closure.program.is_generator() {
                return tracer.call_in_place(closure, args, None);
            }
            tracer.call_specialisation(closure.program.code.handle, &closure, &args, None)
        });
        match &apart {
            // Constants may end the recursion while it is traced.
            Err(Stop::Error(error)) if error.fault != Fault::Fatal => {
                let (closure, captured) = self.parts_of_closure(callee)?;
                match self.attempt(|tracer| tracer.call_in_place(closure, [&args, captured].concat(), None)) {
                    Err(Stop::Error(_)) => apart,
                    in_place => in_place,
                }
            }
            _ => apart,
        }
    }

    fn parts_of_closure<'a>(&self, val: &'a Val) -> Traced<(Closure, &'a [Val])> {
        let Val::Group(Group::Inner(Inner::Closure(number)), members) = val else {
            return Err(Diagnostic::internal("an inner function became something else").into());
        };
        let closure = self.closures[*number].clone();
        let captured = &members[members.len() - closure.captures()..];
        Ok((closure, captured))
    }
}
