//! Instances of plain classes, in the forms that [`crate::instance`] describes.

mod construct;
mod fields;
mod imports;
mod lookup;
mod sharing;

pub use imports::Held;
pub use sharing::Classes;

use crate::instance::{Class, Form};
use crate::value::Val;

impl Val {
    pub fn as_instance(&self) -> Option<(&Class, Form)> {
        if let Val::Group(group, _) = self { group.as_instance() } else { None }
    }

    /// Whether it is a dict whose keys are part of its type.
    pub fn is_settings(&self) -> bool {
        self.as_instance().is_some_and(|(class, _)| class.keys.is_some())
    }
}
