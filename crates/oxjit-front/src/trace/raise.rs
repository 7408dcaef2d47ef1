//! `raise`.

use super::{Stop, Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{Group, Static};
use oxjit_ir::{Argument, Diagnostic, Exception, Site, Values};
use std::sync::Arc;

impl Tracer<'_> {
    pub(super) fn raise(&mut self, val: &Val) -> Traced<()> {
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
                    .help("write `raise ValueError(\"...\")`")
                    .into());
            }
        };
        let mut values = Values::new();
        let arguments = args.iter().map(|arg| self.argument(arg, &mut values)).collect::<Traced<_>>()?;
        let exception = class.map_or(Exception::Builtin("AssertionError"), |class| Exception::Host(class.0));
        self.b.raise(Arc::new(Site { exception, arguments }), &values);
        Err(Stop::Diverges)
    }

    fn argument(&mut self, val: &Val, values: &mut Values) -> Traced<Argument> {
        let has_spec = |val: &Val| matches!(val, Val::Group(Group::Inner(Inner::Formatted), _));
        let no_spec = || Argument::Message(Vec::new());
        Ok(match val {
            Val::Group(Group::Inner(Inner::Formatted), halves) => {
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
