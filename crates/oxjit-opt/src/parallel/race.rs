//! Why a `prange` runs in order, in the user's own names.

use crate::analysis::{Access, Part};
use oxjit_ir::*;

pub enum Race<'a> {
    /// An iteration may break or return.
    Leaves,
    /// This carried value is neither a reduction nor a selection.
    Carried(Value),
    /// A store and another access of its place, with how many iterations after the store that is, if it is known.
    Collision([&'a Access; 2], Option<i64>),
    /// A store to memory that cannot be told from other iterations'.
    Unknown(&'a Access),
    /// A store to memory that other iterations may reach in a way that cannot be tested.
    Reaches(&'a Access),
    Calls,
}

pub fn name_of(func: &Func, value: Value) -> Option<String> {
    func.names.iter().rfind(|named| named.0 == value).map(|named| format!("`{}`", named.1))
}

/// The variable that an access goes through.
pub fn subject(func: &Func, access: &Access) -> String {
    let noun = match access.part {
        Part::Elements => "an array",
        Part::Header | Part::Items => "a container",
        Part::Generator => "a generator",
    };
    let root = access.place().and_then(|place| name_of(func, place.root));
    root.or_else(|| name_of(func, access.via)).unwrap_or_else(|| noun.to_owned())
}

impl Race<'_> {
    pub fn remark(&self, b: &mut Builder, func: &Func, op: &Op) {
        let cause = match *self {
            Race::Leaves => return b.remark(RemarkKind::Declined, "no threads: an iteration may leave the loop"),
            Race::Carried(value) => {
                let name = name_of(func, value).unwrap_or_else(|| "a variable".to_owned());
                let mut is_read = false;
                func.walk(op.body(), &mut |_, inner| is_read |= !inner.kind.is_loop() && inner.args.contains(&value));
                let is_nested = func.any_op(op.body(), |inner| inner.inits().contains(&value));
                if !is_read && !is_nested {
                    return b.remark(RemarkKind::Declined, format!("no threads: the last value of {name} is needed"));
                }
                format!("each iteration takes {name} from the one before")
            }
            Race::Collision([write, other], distance) => {
                let name = subject(func, write);
                match (write.part, distance) {
                    (Part::Header, _) => format!("its iterations change the length of {name}"),
                    (Part::Generator, _) => format!("its iterations draw from one generator, {name}"),
                    (_, Some(distance)) if !other.is_write => {
                        let way = if distance > 0 { "before" } else { "after" };
                        format!(
                            "an iteration reads an element of {name} that the one {} {way} it stores",
                            distance.abs()
                        )
                    }
                    _ => format!("its iterations may share elements of {name} that they store to"),
                }
            }
            Race::Unknown(write) => format!("its iterations store to {}, which they may share", subject(func, write)),
            Race::Reaches(write) => {
                format!("its iterations store to {}, which others may read by another name", subject(func, write))
            }
            Race::Calls => "it calls Python or C code, which its iterations may share state through".to_owned(),
        };
        b.remark(RemarkKind::Race, format!("{cause}, so it runs in order"));
    }
}
