//! The Rust types that may stand for each [`crate::Param`] and [`crate::Returns`] in a routine's definition.

pub trait Bool {}
impl Bool for bool {}

pub trait Int {}
impl Int for i64 {}
impl Int for u64 {}
impl Int for isize {}
impl Int for usize {}

pub trait Int32 {}
impl Int32 for u32 {}

pub trait Float {}
impl Float for f64 {}

pub trait Nothing {}
impl Nothing for () {}

pub trait Pointer {}
impl<T> Pointer for *const T {}
impl<T> Pointer for *mut T {}
/// An address that the host never follows, such as one on a GPU.
impl Pointer for u64 {}
impl<C, E> Pointer for unsafe extern "C" fn(C, E, i64) -> u32 {}

pub use {
    Pointer as ArrayGeometry, Pointer as ChangedList, Pointer as Generator, Pointer as GrownList, Pointer as Handle,
    Pointer as KeptArray, Pointer as KeptObject, Pointer as NewObject, Pointer as ReadArray, Pointer as ReadMemory,
    Pointer as ReleasedObject, Pointer as Slots, Pointer as WrittenArray, Pointer as WrittenMemory,
};
