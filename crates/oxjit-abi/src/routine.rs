//! The terms in which a routine is declared.

/// A parameter's type, with what the routine does to whatever it refers to. An array is passed as a pointer to its
/// fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Param {
    Bool,
    Int,
    Int32,
    Float,
    /// Only its address, extents and strides are looked at.
    ArrayGeometry,
    ReadArray,
    /// Its elements may be read and written.
    WrittenArray,
    /// As `WrittenArray`, and a reference to it may outlast the call.
    KeptArray,
    /// A list's length and items may change, and what it drops is released.
    ChangedList,
    /// A list's length may grow and its items move, and it drops none.
    GrownList,
    ReadMemory,
    WrittenMemory,
    /// The address of references, which are replaced and released.
    Slots,
    /// A reference to it may outlast the call.
    KeptObject,
    /// An object that only the runtime looks into.
    Handle,
    /// The caller's reference is given up.
    ReleasedObject,
    /// The address of one of NumPy's bit generators, which advances.
    Generator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Returns {
    Nothing,
    Int,
    Int32,
    Float,
    /// A new reference to a new object, or null.
    NewObject,
}

/// What a routine depends on or changes, besides its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    None,
    /// It asks about the calling thread or the process, and changes nothing.
    Asks,
    /// It only makes later code faster, or notes that it was reached, and must stay where it is to do so.
    Hints,
    /// It changes a setting of the calling thread.
    Settings,
    /// It advances or seeds the calling thread's random states.
    Random,
    /// It gives work to the GPU.
    Device,
    /// It writes to standard output.
    Output,
    /// It runs compiled code or the host's.
    Calls,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Routine {
    pub name: &'static str,
    pub params: &'static [Param],
    pub returns: Returns,
    pub state: State,
}

impl Param {
    pub fn is_array(self) -> bool {
        matches!(self, Param::ArrayGeometry | Param::ReadArray | Param::WrittenArray | Param::KeptArray)
    }

    pub fn is_read(self) -> bool {
        self.is_written() || matches!(self, Param::ReadArray | Param::ReadMemory)
    }

    pub fn is_written(self) -> bool {
        use Param::*;
        match self {
            WrittenArray | KeptArray | ChangedList | GrownList | WrittenMemory | Slots | Generator => true,
            Bool | Int | Int32 | Float | ArrayGeometry | ReadArray | ReadMemory => false,
            KeptObject | Handle | ReleasedObject => false,
        }
    }

    pub fn is_kept(self) -> bool {
        matches!(self, Param::KeptArray | Param::KeptObject)
    }

    fn frees(self) -> bool {
        matches!(self, Param::ChangedList | Param::Slots | Param::ReleasedObject)
    }
}

impl Routine {
    pub fn named(name: &str) -> Option<&'static Routine> {
        crate::routines::ALL.iter().copied().find(|routine| routine.name == name)
    }

    /// Whether a call matters even if its result is not used.
    pub fn changes_anything(&self) -> bool {
        let changes = |param: &Param| param.is_written() || param.is_kept() || param.frees() || *param == Param::Handle;
        !matches!(self.state, State::None | State::Asks) || self.params.iter().any(changes)
    }

    pub fn has_outside_effects(&self) -> bool {
        matches!(self.state, State::Settings | State::Random | State::Device | State::Output)
    }

    /// Whether it may move a list's items.
    pub fn may_resize(&self) -> bool {
        self.params.iter().any(|param| matches!(param, Param::ChangedList | Param::GrownList))
    }

    /// Whether it may drop the last reference to an object.
    pub fn may_free(&self) -> bool {
        self.state == State::Calls || self.params.iter().any(|param| param.frees())
    }
}
