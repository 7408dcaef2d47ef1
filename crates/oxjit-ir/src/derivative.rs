//! What the front end asks to have differentiated. None of it is left by the time the passes run.

use crate::FuncId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Takes the primal's parameters, then a tangent for each variable. Gives the primal's results, then a tangent
    /// for each float among them.
    Forward,
    /// Takes the primal's parameters. Gives its results, then the gradient of the first for each variable.
    Reverse,
}

/// The meaning of a function that has no body yet. The arrays that it adds to the results are new, and in C order.
#[derive(Clone, Copy, Debug)]
pub struct Derivative {
    pub mode: Mode,
    pub primal: FuncId,
    /// The variables are the floats and arrays of floats among this many of the first parameters.
    pub variables: usize,
    /// Whether its parallel loops become kernels.
    pub is_offloaded: bool,
}

/// How to differentiate a call without looking inside it. The function stores to none of its arguments, and the
/// arrays that it gives are new, but for a residual that is one of its parameters.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// Its results count as constants.
    Constant,
    /// Its results have no derivative, which is an error if one is needed.
    Missing,
    /// The first `outputs` results are its value, and the rest are residuals. `backward` takes the residuals and a
    /// cotangent for each float of the value. It gives one for each float among the arguments.
    Custom { backward: FuncId, outputs: usize },
}
