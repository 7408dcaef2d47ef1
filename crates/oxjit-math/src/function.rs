//! The list of functions, and what implements each.

use std::cell::RefCell;

use crate::algorithms::{self, Algorithm};
use crate::native::{Compiled, Entry, Precision};
use crate::number::Float;
use crate::system;
use crate::tape::{Recorder, Slot, Tape};

/// How much of a function to record.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    Common,
    Whole,
}

/// Records a function, and returns where its value and its mask of rare lanes are.
pub(crate) type Record = fn(&RefCell<Tape>, Extent) -> [Option<Slot>; 2];

fn record<A: Algorithm<N>, const N: usize, const SINGLE: bool>(
    tape: &RefCell<Tape>,
    extent: Extent,
) -> [Option<Slot>; 2] {
    let target = Recorder::<SINGLE>(tape);
    let arguments = std::array::from_fn(|index| Float(target, target.argument(index)));
    let (value, rare) = match extent {
        Extent::Common => algorithms::common::<A, _, N>(arguments),
        Extent::Whole => (algorithms::whole::<A, _, N>(arguments), None),
    };
    [Some(value.1), rare.map(|rare| rare.1)]
}

macro_rules! functions {
    (ours: $($own:ident $own_name:literal $own_arity:literal),*;
     system: $($other:ident $other_name:literal $other_arity:literal),*;) => {
        /// A function of one or two floats.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Function {
            $($own,)*
            $($other,)*
        }

        impl Function {
            pub const ALL: &'static [Self] = &[$(Self::$own,)* $(Self::$other,)*];

            /// The name in C, but `gamma` for `tgamma`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$own => $own_name,)*
                    $(Self::$other => $other_name,)*
                }
            }

            pub fn arity(self) -> usize {
                match self {
                    $(Self::$own => $own_arity,)*
                    $(Self::$other => $other_arity,)*
                }
            }

            pub(crate) fn recorder(self, single: bool) -> Option<Record> {
                match self {
                    $(Self::$own if single => Some(record::<algorithms::$own, $own_arity, true>),
                    Self::$own => Some(record::<algorithms::$own, $own_arity, false>),)*
                    $(Self::$other)|* => None,
                }
            }

            /// Native code that this processor can run.
            pub(crate) fn entry<F: Precision>(self, fma: bool) -> Entry<F> {
                match self {
                    $(Self::$own => Compiled::<algorithms::$own, $own_arity>::entry(fma),)*
                    $(Self::$other => system::$other::entry(),)*
                }
            }
        }
    };
}

functions! {
    ours: Exp "exp" 1, Exp2 "exp2" 1, Expm1 "expm1" 1,
        Log "log" 1, Log2 "log2" 1, Log10 "log10" 1, Log1p "log1p" 1,
        Sin "sin" 1, Cos "cos" 1, Tan "tan" 1, Asin "asin" 1, Acos "acos" 1, Atan "atan" 1, Atan2 "atan2" 2,
        Sinh "sinh" 1, Cosh "cosh" 1, Tanh "tanh" 1, Asinh "asinh" 1, Acosh "acosh" 1, Atanh "atanh" 1,
        Pow "pow" 2, Cbrt "cbrt" 1, Hypot "hypot" 2, Erf "erf" 1, Erfc "erfc" 1;
    system: Gamma "gamma" 1, Lgamma "lgamma" 1, Fmod "fmod" 2, Nextafter "nextafter" 2;
}

impl Function {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|function| function.name() == name)
    }

    /// Whether [`common_path`](crate::common_path) and [`whole`](crate::whole) have this function.
    pub fn has_common_path(self) -> bool {
        self.recorder(false).is_some()
    }
}
