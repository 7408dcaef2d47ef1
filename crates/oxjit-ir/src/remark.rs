//! What the compiler did with a piece of the program, or why it did not, for people to read.

use crate::{Builder, Span};
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RemarkKind {
    Fused,
    Vectorised,
    Threads,
    Gpu,
    Reordered,
    Allocates,
    /// An index check that is made on each pass of an innermost loop.
    Checks,
    Declined,
    /// A loop that was asked to use threads would race, so it runs in order.
    Race,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remark {
    pub span: Span,
    pub kind: RemarkKind,
    pub text: Cow<'static, str>,
}

impl Remark {
    pub fn new(span: Span, kind: RemarkKind, text: impl Into<Cow<'static, str>>) -> Remark {
        Remark { span, kind, text: text.into() }
    }
}

impl Builder {
    /// Says something of the source that is being built from.
    pub fn remark(&mut self, kind: RemarkKind, text: impl Into<Cow<'static, str>>) {
        self.func.remarks.push(Remark::new(self.span, kind, text));
    }
}
