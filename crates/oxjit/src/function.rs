//! A compiled graph, and what it takes and gives.

use crate::graph::Signature;
use crate::shape::{Shape, squeezed};
use crate::{Array, ArrayView, Device, Element, Error, Expr, Result};
use oxjit_compile::{ConstantData, Destination, Plan, Program, RunError, Storage};
use oxjit_ir::{DType, Module};
use sealed::{Made, Root, Word};
use smallvec::{SmallVec, smallvec};

/// Native code for one device and one shape of each input, from [`Graph::compile`](crate::Graph::compile).
/// `R` is what a call gives. Threads may share it.
pub struct Function<R> {
    device: Device,
    program: Program,
    signature: Signature,
    unpack: Unpack<R>,
}

/// What a function can be called with: an [`Array`], an [`ArrayView`] or a number.
pub trait Argument: sealed::Argument {}

/// What a function can give: an expression, or a tuple or an array of them. Each becomes an [`Array`].
pub trait Results: sealed::Results {
    /// The same structure, with arrays for the expressions.
    type Arrays: sealed::Arrays;
}

pub(crate) mod sealed {
    use super::*;

    /// An argument as compiled code takes it. `place` is the device and the shape of an array.
    pub struct Word<'a> {
        pub(crate) bits: u64,
        pub(crate) dtype: DType,
        pub(crate) place: Option<(Device, &'a [usize])>,
    }

    pub trait Argument {
        fn as_word(&self) -> Word<'_>;
    }

    pub struct Root<'g>(pub(crate) &'g crate::Graph, pub(crate) usize);

    pub trait Results {
        fn roots<'a>(&'a self, roots: &mut Vec<Root<'a>>);
    }

    pub trait Arrays: Sized {
        fn unpack(made: &mut dyn Iterator<Item = Made>) -> Option<Self>;
    }

    /// A result of a call.
    pub struct Made {
        pub(super) dtype: DType,
        pub(super) shape: Shape,
        pub(super) address: u64,
        pub(super) storage: Storage,
    }
}

type Unpack<R> = fn(&mut dyn Iterator<Item = Made>) -> Option<R>;

impl<R> Function<R> {
    pub(crate) fn compile(device: Device, module: Module, signature: Signature, unpack: Unpack<R>) -> Result<Self> {
        let destination = if device.is_gpu() { Destination::Offload(device) } else { Destination::Host };
        // SAFETY: there are no constant arrays.
        let program = unsafe { Program::compile(module, ConstantData::default(), destination) };
        let program = program.map_err(|diagnostic| Error::Compile(diagnostic.to_string()))?;
        Ok(Function { device, program, signature, unpack })
    }

    /// Takes the graph's inputs, in the order in which they were made. On a GPU the work may still be queued on
    /// return; whatever reads a result waits for it.
    pub fn call(&self, arguments: &[&dyn Argument]) -> Result<R> {
        let words = self.words(arguments)?;
        // An array's words are its owner, its address, and an extent and a stride for each axis that is left.
        let widths = || self.signature.results.iter().map(|(_, shape)| 2 + 2 * squeezed(shape).len());
        let mut results: SmallVec<[u64; 32]> = smallvec![0; widths().sum()];
        // SAFETY: the words match the inputs, and the code only reads their arrays. A GPU frees an array in the
        // stream's order, so after this work.
        unsafe {
            if self.device.is_gpu() {
                self.program.run_on(&self.device.default_stream(), &words, &mut results)?;
            } else {
                self.program.run(&words, &mut results).map_err(RunError::Raised)?;
            }
        }
        let mut rest = &results[..];
        let mut made = self.signature.results.iter().zip(widths()).filter_map(|((dtype, shape), width)| {
            let words = rest.split_off(..width)?;
            // SAFETY: this is the owner of a result, and it is used once.
            let storage = unsafe { self.program.adopt(words[0]) }?;
            Some(Made { dtype: *dtype, shape: shape.clone(), address: words[1], storage })
        });
        (self.unpack)(&mut made).ok_or_else(|| Error::Run("compiled code did not give all its results".into()))
    }

    fn words(&self, arguments: &[&dyn Argument]) -> Result<SmallVec<[u64; 16]>> {
        let inputs = &self.signature.inputs;
        if arguments.len() != inputs.len() {
            let wanted = inputs.len();
            let given = arguments.len();
            return Err(Error::Argument(format!("the function has {wanted} inputs, but was given {given}")));
        }
        let mut words = SmallVec::new();
        for (at, (argument, (dtype, shape))) in arguments.iter().zip(inputs).enumerate() {
            let word = argument.as_word();
            let wanted = (*dtype, shape.as_deref());
            let given = (word.dtype, word.place.map(|place| place.1));
            if wanted != given {
                let message = format!("input {at} is {}, but was given {}", describe(wanted), describe(given));
                return Err(if wanted.0 == given.0 { Error::Shape(message) } else { Error::Argument(message) });
            }
            word.place.map_or(Ok(()), |(device, _)| device.ensure_is(self.device, "the array"))?;
            words.push(word.bits);
        }
        Ok(words)
    }

    /// The device that runs it.
    pub fn device(&self) -> Device {
        self.device
    }

    /// How many loops, kernels and allocations the optimiser left.
    pub fn plan(&self) -> &Plan {
        self.program.plan()
    }
}

impl<R> std::fmt::Debug for Function<R> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Function").field("device", &self.device).field("signature", &self.signature).finish()
    }
}

fn describe((dtype, shape): (DType, Option<&[usize]>)) -> String {
    shape.map_or_else(|| format!("one {dtype}"), |shape| format!("an array of {dtype} with shape {shape:?}"))
}

impl<T: Element> Argument for T {}
impl<T: Element> sealed::Argument for T {
    fn as_word(&self) -> Word<'_> {
        Word { bits: self.word(), dtype: T::DTYPE, place: None }
    }
}

impl<T: Element> Argument for Array<T> {}
impl<T: Element> sealed::Argument for Array<T> {
    fn as_word(&self) -> Word<'_> {
        Word { bits: self.view().address, dtype: T::DTYPE, place: Some((self.device(), self.shape())) }
    }
}

impl<T: Element> Argument for ArrayView<'_, T> {}
impl<T: Element> sealed::Argument for ArrayView<'_, T> {
    fn as_word(&self) -> Word<'_> {
        Word { bits: self.address, dtype: T::DTYPE, place: Some((self.device, self.shape())) }
    }
}

impl<T: Element> Results for Expr<'_, T> {
    type Arrays = Array<T>;
}

impl<T: Element> sealed::Arrays for Array<T> {
    fn unpack(made: &mut dyn Iterator<Item = Made>) -> Option<Array<T>> {
        let Made { shape, address, storage, .. } = made.next().filter(|made| made.dtype == T::DTYPE)?;
        // SAFETY: compiled code fills a new array for each result.
        Some(unsafe { Array::adopt(shape, address, storage) })
    }
}

impl<T: Element> sealed::Results for Expr<'_, T> {
    fn roots<'a>(&'a self, roots: &mut Vec<Root<'a>>) {
        roots.push(Root(self.graph, self.node));
    }
}

impl<R: Results, const N: usize> Results for [R; N] {
    type Arrays = [R::Arrays; N];
}

impl<R: sealed::Arrays, const N: usize> sealed::Arrays for [R; N] {
    fn unpack(made: &mut dyn Iterator<Item = Made>) -> Option<Self> {
        (0..N).map(|_| R::unpack(made)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

impl<R: Results, const N: usize> sealed::Results for [R; N] {
    fn roots<'a>(&'a self, roots: &mut Vec<Root<'a>>) {
        self.iter().for_each(|each| each.roots(roots));
    }
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),+))*) => {$(
        impl<$($part: Results),+> Results for ($($part,)+) {
            type Arrays = ($($part::Arrays,)+);
        }

        impl<$($part: sealed::Arrays),+> sealed::Arrays for ($($part,)+) {
            fn unpack(made: &mut dyn Iterator<Item = Made>) -> Option<Self> {
                Some(($($part::unpack(made)?,)+))
            }
        }

        impl<$($part: Results),+> sealed::Results for ($($part,)+) {
            fn roots<'a>(&'a self, roots: &mut Vec<Root<'a>>) {
                $(self.$at.roots(roots);)+
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
