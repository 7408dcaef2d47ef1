//! The commonest draws of a `Generator`. The library leaves the others to NumPy's C routines.

use crate::bit_generator::{BitGenerator, Pcg64, Source};
use crate::integers::{self, Draws};
use crate::ziggurat::{Exponential, Normal, Sampler, Ziggurat};
use oxjit_runtime::ArrayFields;
use std::sync::OnceLock;

oxjit_runtime::symbols!(
    oxjit_generator_standard_uniform,
    oxjit_generator_standard_normal,
    oxjit_generator_standard_exponential,
    oxjit_generator_fill_standard_uniform,
    oxjit_generator_fill_standard_normal,
    oxjit_generator_fill_standard_exponential,
    oxjit_generator_integer,
    oxjit_generator_position,
    oxjit_generator_integers,
);

struct InstalledNumPy {
    /// The `next_u64` by which a PCG64 is known, or zero.
    pcg64: usize,
    normal: Ziggurat<Normal>,
    exponential: Ziggurat<Exponential>,
}

static NUMPY: OnceLock<InstalledNumPy> = OnceLock::new();

/// Must come before any draw from a `Generator`. Only the first call counts.
///
/// # Safety
/// `normal` and `exponential` must be the addresses of NumPy's `random_standard_normal` and
/// `random_standard_exponential`. `pcg64` must be zero, or the `next_uint64` of bit generators that have PCG64's layout.
pub unsafe fn prepare_generators(normal: usize, exponential: usize, pcg64: usize) {
    // SAFETY: the caller vouches for the addresses.
    NUMPY.get_or_init(|| unsafe {
        let sampler = std::mem::transmute::<usize, Sampler>;
        let (normal, exponential) = (Ziggurat::measure(sampler(normal)), Ziggurat::measure(sampler(exponential)));
        InstalledNumPy { pcg64, normal, exponential }
    });
}

/// Defines entry points whose bodies are compiled twice: for PCG64, and for any other bit generator.
macro_rules! generator_draws {
    (|$numpy:ident, $generator:ident, $source:ident|
        $(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty $body:block)*
    ) => {$(
        /// # Safety
        /// [`prepare_generators`] must have run, the bit generator must be alive, and any array must be a new vector of
        /// the dtype that is drawn.
        unsafe extern "C" fn $name(generator: *const BitGenerator, $($parameter: $type),*) -> $result {
            #[inline(always)]
            #[allow(unused_variables, reason = "most draws need only the source")]
            unsafe fn body(
                $numpy: &InstalledNumPy, $generator: &BitGenerator, $source: &mut impl Source, $($parameter: $type),*
            ) -> $result $body

            #[inline(never)]
            unsafe extern "C" fn by_pointers(numpy: &InstalledNumPy, generator: &BitGenerator, $($parameter: $type),*) -> $result {
                // SAFETY: as for the entry point.
                unsafe { body(numpy, generator, &mut { *generator }, $($parameter),*) }
            }

            // SAFETY: the caller vouches for all of it.
            unsafe {
                let (numpy, generator) = (NUMPY.get().unwrap_unchecked(), &*generator);
                if generator.next_u64 as usize == numpy.pcg64 {
                    body(numpy, generator, &mut Pcg64::of(generator), $($parameter),*)
                } else {
                    by_pointers(numpy, generator, $($parameter),*)
                }
            }
        }
    )*};
}

generator_draws! {
    |numpy, generator, source|

    fn oxjit_generator_standard_uniform() -> f64 { source.fraction() }
    fn oxjit_generator_standard_normal() -> f64 { numpy.normal.draw(source, generator) }
    fn oxjit_generator_standard_exponential() -> f64 { numpy.exponential.draw(source, generator) }

    fn oxjit_generator_fill_standard_uniform(out: *const ArrayFields) -> () {
        // SAFETY: the vector is new, and of float64.
        for element in unsafe { ArrayFields::elements(out) } {
            *element = source.fraction();
        }
    }
    fn oxjit_generator_fill_standard_normal(out: *const ArrayFields) -> () {
        // SAFETY: as above.
        for element in unsafe { ArrayFields::elements(out) } {
            *element = numpy.normal.draw(source, generator);
        }
    }
    fn oxjit_generator_fill_standard_exponential(out: *const ArrayFields) -> () {
        // SAFETY: as above.
        for element in unsafe { ArrayFields::elements(out) } {
            *element = numpy.exponential.draw(source, generator);
        }
    }

    fn oxjit_generator_integer(most: u64) -> u64 {
        match u32::try_from(most) {
            Ok(_) => Draws::<_, 32>::new(source).multiplied(most),
            Err(_) => Draws::<_, 64>::new(source).multiplied(most),
        }
    }
    fn oxjit_generator_position(most: u64) -> u64 {
        match u32::try_from(most) {
            Ok(_) => Draws::<_, 32>::new(source).masked(most),
            Err(_) => Draws::<_, 64>::new(source).masked(most),
        }
    }
    fn oxjit_generator_integers(low: u64, most: u64, bits: u64, out: *const ArrayFields) -> () {
        // SAFETY: the vector is new, and its elements have that width.
        unsafe { integers::fill::<false>(source, low, most, bits, out) }
    }
}
