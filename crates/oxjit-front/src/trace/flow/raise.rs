//! `raise`.

use crate::trace::{Stop, Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{Group, Handle, Static};
use oxjit_ir::{Argument, Diagnostic, Exception, Mismatch, Site, Values};
use std::sync::Arc;

impl Tracer<'_> {
    pub fn raise(&mut self, val: &Val) -> Traced<()> {
        self.raise_again(val)?;
        if let Some(union) = first_union(val) {
            let mut raise = |tracer: &mut Self, variant: &[Val]| {
                tracer.raise(&replaced(val, union, &variant[0])).map(|()| Val::NONE)
            };
            return self.split(std::slice::from_ref(union), &mut raise).map(|_| ());
        }
        let (class, args) = match val {
            Val::Group(Group::Inner(Inner::Exception(class)), args) => (*class, args),
            Val::Static(Static::Object(_))
                if let Ok(made @ Val::Group(..)) = self.attempt(|tracer| tracer.call(val, &[], &[])) =>
            {
                return self.raise(&made);
            }
            _ => {
                let message = format!("{}, which is not an exception", self.subject(val));
                return Err(Diagnostic::new("not-an-exception", message)
                    .mismatch(Mismatch::Explained)
                    .help("write `raise ValueError(\"...\")`")
                    .into());
            }
        };
        if self.would_leave_generator()
            && class.map(|class| Val::Static(Static::Object(class))) == Some(self.support("StopIteration")?)
        {
            self.b.raise(Site::plain("RuntimeError", "generator raised StopIteration"), &[]);
            return Err(Stop::Diverges);
        }
        let mut values = Values::new();
        let arguments = args.iter().map(|arg| self.argument(arg, &mut values)).collect::<Traced<_>>();
        let (Ok(arguments), ..=Site::MAX_VALUES) = (arguments, values.len()) else {
            return self.raise_in_python(class, args);
        };
        let exception = class.map_or(Exception::Builtin("AssertionError"), |class| Exception::Host(class.0));
        self.b.raise(Arc::new(Site { exception, arguments }), &values);
        Err(Stop::Diverges)
    }

    /// Whether the user's current instruction is in a generator, and outside any `try` there.
    fn would_leave_generator(&self) -> bool {
        self.users_frame().is_some_and(|frame| {
            let program = &frame.closure.program;
            program.is_generator() && program.handlers[frame.instr].is_none()
        })
    }

    /// For arguments that a site cannot carry, such as run-time strings and arrays.
    fn raise_in_python(&mut self, class: Option<Handle>, args: &[Val]) -> Traced<()> {
        let class = match class {
            Some(class) => Val::Static(Static::Object(class)),
            None => self.support("AssertionError")?,
        };
        let mut operands = vec![self.support("throw")?, Val::NONE, class];
        operands.extend(args.iter().map(|arg| self.as_template(arg)).collect::<Traced<Vec<_>>>()?);
        self.primitive("ask_python", &operands, &[])?;
        self.b.seal();
        Err(Stop::Diverges)
    }

    /// An argument as an expression for `throw`: a value alone in a tuple, or a function and its operands.
    fn as_template(&mut self, val: &Val) -> Traced {
        Ok(match val {
            Val::Group(Group::Inner(Inner::Text), parts) => {
                let parts = parts.iter().map(|part| self.as_template(part)).collect::<Traced<Vec<_>>>()?;
                Val::tuple([self.support("join")?].into_iter().chain(parts))
            }
            Val::Group(Group::Inner(Inner::Formatted(conversion)), halves) => {
                let convert = self.support(conversion.map_or("itself", |conversion| conversion.builtin()))?;
                let converted = Val::tuple([convert, self.as_template(&halves[0])?]);
                Val::tuple([self.support("format")?, converted, self.as_template(&halves[1])?])
            }
            _ => Val::tuple([val.clone()]),
        })
    }

    fn argument(&mut self, val: &Val, values: &mut Values) -> Traced<Argument> {
        let has_spec = |val: &Val| matches!(val, Val::Group(Group::Inner(Inner::Formatted(_)), _));
        let no_spec = || Argument::Message(Vec::new());
        Ok(match val {
            Val::Group(Group::Inner(Inner::Formatted(None)), halves) => {
                Argument::Formatted(vec![[self.argument(&halves[0], values)?, self.argument(&halves[1], values)?]])
            }
            Val::Group(Group::Inner(Inner::Text), parts) if val.contains(&has_spec) => {
                let parts = parts.iter().map(|part| Ok([self.argument(part, values)?, no_spec()]));
                Argument::Formatted(parts.collect::<Traced<_>>()?)
            }
            _ => {
                let mut pieces = Vec::new();
                self.pieces(val, &mut pieces, values)?;
                if let Val::Scalar(_) = val { Argument::Value(pieces.remove(0)) } else { Argument::Message(pieces) }
            }
        })
    }
}

fn first_union(val: &Val) -> Option<&Val> {
    match val {
        Val::Union(..) => Some(val),
        Val::Group(_, members) => members.iter().find_map(first_union),
        _ => None,
    }
}

fn replaced(val: &Val, old: &Val, new: &Val) -> Val {
    match val {
        _ if val == old => new.clone(),
        Val::Group(group, members) => {
            Val::Group(group.clone(), members.iter().map(|member| replaced(member, old, new)).collect())
        }
        _ => val.clone(),
    }
}
