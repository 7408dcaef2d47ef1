//! What the compiler did with a piece of the program, or why it did not, for people to read.

use crate::{Builder, Span};
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RemarkKind {
    Fused,
    Vectorised,
    Threads,
    Gpu,
    /// In an offloaded function, something that comes back to the host.
    Host,
    Reordered,
    Allocates,
    /// An index check that is made on each iteration of an innermost loop.
    Checks,
    Declined,
    /// A loop that was asked to use threads would race, so it runs in order.
    Race,
    /// A loop uses threads only if a test before it passes. The text says what is wrong if it does not.
    RaceTested,
    /// A `vectorize` kernel gives one element to a function of whole arrays.
    ElementAsArray,
    /// A variable's, when types are asked for.
    Type,
}

impl RemarkKind {
    pub fn name(self) -> &'static str {
        match self {
            RemarkKind::Fused => "fused",
            RemarkKind::Vectorised => "vectorised",
            RemarkKind::Threads => "threads",
            RemarkKind::Gpu => "gpu",
            RemarkKind::Host => "host",
            RemarkKind::Reordered => "reordered",
            RemarkKind::Allocates => "allocates",
            RemarkKind::Checks => "checks",
            RemarkKind::Declined => "declined",
            RemarkKind::Race => "race",
            RemarkKind::RaceTested => "race-tested",
            RemarkKind::ElementAsArray => "element-as-array",
            RemarkKind::Type => "type",
        }
    }

    /// Whether the program is probably not what its author meant.
    pub fn is_warning(self) -> bool {
        matches!(self, RemarkKind::Race | RemarkKind::ElementAsArray)
    }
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
