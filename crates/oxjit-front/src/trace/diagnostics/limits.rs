//! The sizes past which a program is refused, so that compiling it cannot hang or overflow the stack.

use crate::trace::{Stop, Traced, Tracer};
use crate::value::Val;
use crate::{CodeObject, Type};
use oxjit_ir::{Diagnostic, Fault};

const MAX_BYTECODE: usize = 1 << 20;
const MAX_VARIABLES: usize = 5000;
/// Instructions traced in one compilation, with those of the library and of each further round of typing a loop.
const MAX_STEPS: usize = 3_000_000;
/// In a tuple and all the tuples inside it.
const MAX_ITEMS: usize = 20_000;
const MAX_NESTING: usize = 100;
/// As in NumPy.
const MAX_DIMENSIONS: u8 = 64;

/// What is too large, and what to do about it.
type Excess = (String, &'static str);

impl Tracer<'_> {
    fn refuse(&mut self, (message, help): Excess) -> Stop {
        let mut error = Diagnostic::new("too-large", message).fault(Fault::Fatal).help(help);
        error.trace = self.memory.sources.trace(self.b.span);
        error.into()
    }

    pub fn limit_code(&mut self, code: &CodeObject) -> Traced<()> {
        let name = &code.name;
        let bytes = code.bytes.len();
        let variables = code.varnames.len() + code.cellvars.len();
        let message = if bytes > MAX_BYTECODE {
            format!("`{name}` has {bytes} bytes of bytecode, but a function may have at most {MAX_BYTECODE}")
        } else if variables > MAX_VARIABLES {
            format!("`{name}` has {variables} variables, but a function may have at most {MAX_VARIABLES}")
        } else {
            return Ok(());
        };
        Err(self.refuse((message, "divide it into several functions, or keep its data in arrays")))
    }

    pub fn count_step(&mut self) -> Traced<()> {
        // Deep nesting is what makes the count explode, and it also makes each step slower.
        self.memory.steps += 1 + (self.frames.len() + self.unit.open_loops) / 8;
        if self.memory.steps <= MAX_STEPS {
            return Ok(());
        }
        let message = format!("finding the types of this function takes more than {MAX_STEPS} steps");
        let help = "move inner functions and deeply nested loops into functions at the top level of the module";
        Err(self.refuse((message, help)))
    }

    pub fn limit_items(&mut self, items: usize) -> Traced<()> {
        Size::default().enter(items, 0).map_err(|excess| self.refuse(excess))
    }

    pub fn limit_value(&mut self, val: &Val) -> Traced<()> {
        Size::default().add_value(val, 0).map_err(|excess| self.refuse(excess))
    }
}

/// Measuring stops at the limit, since tuples that share their parts can be vast.
#[derive(Default)]
struct Size {
    items: usize,
}

impl Size {
    fn enter(&mut self, items: usize, depth: usize) -> Result<(), Excess> {
        self.items += items;
        if self.items > MAX_ITEMS {
            let message = format!("a tuple may have at most {MAX_ITEMS} items, with those of the tuples inside it");
            Err((message, "use an array or a list, whose length is not part of its type"))
        } else if depth >= MAX_NESTING {
            let message = format!("tuples and lists may be nested at most {MAX_NESTING} deep");
            Err((message, "keep the items in one list, and link them by their positions"))
        } else {
            Ok(())
        }
    }

    fn add_value(&mut self, val: &Val, depth: usize) -> Result<(), Excess> {
        match val {
            Val::Group(_, members) | Val::Union(_, members) => {
                self.enter(members.len(), depth)?;
                members.iter().try_for_each(|member| self.add_value(member, depth + 1))
            }
            Val::List(list) => self.add_type(&list.item, depth + 1),
            Val::Array(array) if array.ndim > MAX_DIMENSIONS => {
                Err((format!("an array may have at most {MAX_DIMENSIONS} dimensions"), "merge axes with `reshape`"))
            }
            _ => Ok(()),
        }
    }

    fn add_type(&mut self, ty: &Type, depth: usize) -> Result<(), Excess> {
        self.enter(ty.parts().len(), depth)?;
        ty.parts().iter().try_for_each(|part| self.add_type(part, depth + 1))
    }
}
