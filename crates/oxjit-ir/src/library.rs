//! Operations of the library, such as a matrix product or a scan, that stay whole until it is known where they run.

use crate::FuncId;
use std::sync::Arc;

/// Where code runs, as far as that decides what it can do well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Placement {
    /// On the host, with its heap and its precompiled routines.
    Host,
    /// In one thread of a kernel, which has neither.
    Kernel,
    /// In the host's part of an offloaded function, where only a parallel loop may go through an array's elements.
    BesideGpu,
    /// The same, with the CPU in the GPU's place.
    BesideCpu,
}

impl Placement {
    pub const ALL: [Placement; 4] = [Placement::Host, Placement::Kernel, Placement::BesideGpu, Placement::BesideCpu];

    pub fn name(self) -> &'static str {
        match self {
            Placement::Host => "host",
            Placement::Kernel => "kernel",
            Placement::BesideGpu => "beside_gpu",
            Placement::BesideCpu => "beside_cpu",
        }
    }

    /// Whether the parallel loops of such code become kernels.
    pub fn launches_kernels(self) -> bool {
        matches!(self, Placement::BesideGpu | Placement::BesideCpu)
    }
}

/// One way to carry out an operation. The function takes the operation's operands and gives its results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    pub placement: Placement,
    pub func: FuncId,
}

/// An operation means a call of any of its forms. They differ at most in the order in which they round.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LibraryOp {
    pub name: Arc<str>,
    /// Never empty. The first is for the place in which the operation was written. If that place launches kernels,
    /// inlining may move the operation into one, and the form for a kernel follows if there is one.
    pub forms: Vec<Form>,
}

impl LibraryOp {
    pub fn funcs(&self) -> impl Iterator<Item = FuncId> {
        self.forms.iter().map(|form| form.func)
    }
}
