//! Turns f-strings, which are kept as their parts for as long as possible, into run-time strings.

use crate::Group;
use crate::trace::{Traced, Tracer};
use crate::value::{Inner, Val};

/// An f-string made from the one before, in a loop or by recursion, would otherwise have a new type each time.
const DEEPEST_KEPT: usize = 4;

fn is_f_string(val: &Val) -> bool {
    matches!(val, Val::Group(Group::Inner(Inner::Text | Inner::Formatted(_)), _))
}

/// Whether it holds an f-string, other than among an exception's arguments.
pub fn has_f_string(val: &Val) -> bool {
    match val {
        Val::Group(Group::Inner(Inner::Exception(_)), _) => false,
        Val::Group(_, members) | Val::Union(_, members) => is_f_string(val) || members.iter().any(has_f_string),
        _ => false,
    }
}

/// Whether an f-string must be written now, because a part of it can change or it has grown too deep.
pub fn cannot_wait(val: &Val) -> bool {
    fn within(val: &Val, depth: usize) -> bool {
        let (Val::Group(_, parts) | Val::Union(_, parts)) = val else { return matches!(val, Val::List(_)) };
        let depth = depth + usize::from(is_f_string(val));
        depth > DEEPEST_KEPT || parts.iter().any(|part| within(part, depth))
    }
    within(val, 0)
}

impl Tracer<'_> {
    /// The value with run-time strings in place of its f-strings.
    pub fn with_strings(&mut self, val: &Val) -> Traced {
        let (Val::Group(group, members), true) = (val, has_f_string(val)) else {
            if !has_f_string(val) {
                return Ok(val.clone());
            }
            return self.split(std::slice::from_ref(val), &mut |tracer, vals| tracer.with_strings(&vals[0]));
        };
        let mut members = members.iter().map(|member| self.with_strings(member)).collect::<Traced<Vec<_>>>()?;
        match group {
            Group::Inner(Inner::Formatted(conversion)) => {
                if let Some(conversion) = conversion {
                    members[0] = self.call_support(conversion.builtin(), &members[..1])?;
                }
                self.call_support("format", &members)
            }
            Group::Inner(Inner::Text) => {
                members = members
                    .iter()
                    .map(|member| self.call_support("format", std::slice::from_ref(member)))
                    .collect::<Traced<_>>()?;
                self.method("__concatenated__", &[Val::tuple(members)])
            }
            _ => Ok(Val::Group(group.clone(), members.into())),
        }
    }
}
