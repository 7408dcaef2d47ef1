//! `f(*row)`, where the length of `row` may be known only at run time.

use crate::bytecode::Program;
use crate::trace::{Keywords, Stop, Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{CallTarget, Group, Resolution, Static};
use oxjit_ir::{Compare, Diagnostic, Fault, Piece, Site};
use std::sync::Arc;

impl Tracer<'_> {
    /// How many positional arguments a call with these keywords can have. None if that is not known, or any will do.
    fn most_arguments(&mut self, callee: &Val, keywords: &Keywords) -> Traced<Option<usize>> {
        let count = |names: &[Arc<str>]| names.iter().take_while(|name| keywords.iter().all(|k| k.0 != **name)).count();
        let of_program = |program: &Program| {
            let code = &program.code;
            (!program.has_varargs()).then(|| count(&code.varnames[..code.argcount]))
        };
        Ok(match callee {
            Val::Group(Group::Inner(Inner::Closure(closure)), _) => of_program(&self.closures[*closure].program),
            Val::Group(Group::Inner(Inner::Bound), members) => {
                self.most_arguments(&members[0], keywords)?.and_then(|count| count.checked_sub(1))
            }
            &Val::Static(Static::Object(object)) => match self.resolve(&CallTarget::Object(object), &[], &[]) {
                Ok(Resolution::Function(function, _)) => of_program(&*self.decode(&function.code)?),
                Ok(Resolution::NamedTuple(fields, _)) => Some(count(&fields)),
                Ok(Resolution::Instance(_)) => {
                    let initialise = self.class_member(callee, &"__init__".into(), None)?;
                    self.most_arguments(&initialise, keywords)?
                }
                _ => None,
            },
            _ => None,
        })
    }

    /// `callee(*args, **keywords)`.
    pub fn call_spreading(&mut self, callee: &Val, args: &Val, keywords: &Keywords) -> Traced {
        let is_spread = |val: &Val| matches!(val, Val::Group(Group::Inner(Inner::Spread), _));
        let args = match args.items() {
            Some(items) => items.to_vec(),
            None => self.spread_items(args)?,
        };
        let Some(at) = args.iter().position(is_spread) else { return self.call(callee, &args, keywords) };
        let Val::Group(_, sequence) = &args[at] else { return self.call(callee, &args, keywords) };
        let (before, after) = (&args[..at], &args[at + 1..]);
        let most = self.most_arguments(callee, keywords)?.filter(|_| !after.iter().any(is_spread));
        let Some(most) = most.and_then(|most| most.checked_sub(args.len() - 1)) else {
            let message =
                format!("the number of arguments must be known when compiling, but {}", self.subject(&sequence[0]));
            let help = "write out the items, as in `f(a[0], a[1])`";
            return Err(Diagnostic::new("needs-constant", message).fault(Fault::NeedsConstant).help(help).into());
        };
        // Defaults may let it take fewer, so each count that binds is a path.
        let sequence = self.sequence(&sequence[0])?;
        let length = self.length(&sequence)?;
        let cells = self.state.cells.clone();
        self.gather(|tracer, label| {
            for count in (0..=most).rev() {
                let has_count = tracer.b.compare_int(Compare::Eq, length, count as i64);
                tracer.b.open_if();
                let outcome = tracer.attempt(|tracer| {
                    let items = tracer.first_items(&sequence, count)?;
                    tracer.call(callee, &[before, &items, after].concat(), keywords)
                });
                let is_last = matches!(outcome, Err(Stop::Error(_)));
                match outcome {
                    Ok(val) => tracer.depart_with(label, val),
                    Err(Stop::Diverges) => {}
                    Err(Stop::Error(_)) if count < most => {}
                    Err(stop) => return Err(stop),
                }
                tracer.b.close_if(has_count);
                tracer.state.cells = cells.clone();
                if is_last {
                    break;
                }
            }
            let message = [Piece::text(format!("expected {most} values after `*`, got ")), Piece::Int];
            tracer.b.raise(Site::new("TypeError", message), &[length]);
            Ok(())
        })
    }

    /// The arguments that `*val` stands for.
    pub fn spread_items(&mut self, val: &Val) -> Traced<Vec<Val>> {
        if let Some(items) = self.expected_items(val)? {
            return Ok(items);
        }
        if val.is_generator() && self.unrolled_generator(val)?.is_some() {
            return Ok(self.as_tuple(val)?.items().map_or(Vec::new(), |items| items.to_vec()));
        }
        Ok(self.constant_items(val)?.unwrap_or_else(|| vec![Val::inner(Inner::Spread, [val.clone()])]))
    }
}
