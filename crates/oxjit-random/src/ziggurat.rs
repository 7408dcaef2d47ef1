//! The quick step of the ziggurats (Marsaglia and Tsang, 2000) from which a `Generator` draws normal and exponential
//! variates: one word gives a layer and a magnitude, and nearly always the variate is the magnitude times the layer's
//! width.
//!
//! The tables are measured, by feeding chosen words to NumPy's own routine, which also finishes every other draw. So
//! the stream is that of the NumPy that is installed. A layer that does not behave as expected is left to NumPy.

use crate::bit_generator::{BitGenerator, Source};
use crate::twister::Twister;

/// One of NumPy's C routines that take only a bit generator.
pub type Sampler = unsafe extern "C" fn(*const BitGenerator) -> f64;

/// Where a word has its parts.
pub trait Cut {
    const LAYER_AT: u32;
    const MAGNITUDE_AT: u32;
    const MAGNITUDE_BITS: u32;

    /// The sign bit of the variate.
    fn sign(word: u64) -> u64;
}

pub struct Normal;
pub struct Exponential;

impl Cut for Normal {
    const LAYER_AT: u32 = 0;
    const MAGNITUDE_AT: u32 = 9;
    const MAGNITUDE_BITS: u32 = 52;

    fn sign(word: u64) -> u64 {
        word >> 8 << 63
    }
}

impl Cut for Exponential {
    const LAYER_AT: u32 = 3;
    const MAGNITUDE_AT: u32 = 11;
    const MAGNITUDE_BITS: u32 = 53;

    fn sign(_: u64) -> u64 {
        0
    }
}

#[derive(Clone, Copy, Default)]
struct Layer {
    /// Magnitudes below this need no more words.
    limit: u64,
    width: f64,
}

impl Layer {
    #[inline(always)]
    fn variate<C: Cut>(self, word: u64) -> Option<f64> {
        let magnitude = word >> C::MAGNITUDE_AT & ((1 << C::MAGNITUDE_BITS) - 1);
        if magnitude >= self.limit {
            return None;
        }
        Some(f64::from_bits((magnitude as i64 as f64 * self.width).to_bits() ^ C::sign(word)))
    }

    /// `quick` gives the variate for a word, unless it takes more.
    fn measure<C: Cut>(number: u64, mut quick: impl FnMut(u64) -> Option<f64>) -> Option<Self> {
        let word = |magnitude: u64| number << C::LAYER_AT | magnitude << C::MAGNITUDE_AT;
        let (width, mut limit, mut too_large) = (quick(word(1))?, 2u64, 1 << C::MAGNITUDE_BITS);
        while limit < too_large {
            let middle = limit.midpoint(too_large);
            (limit, too_large) = if quick(word(middle)).is_some() { (middle + 1, too_large) } else { (limit, middle) };
        }
        let other_bits = !(0xff << C::LAYER_AT | ((1 << C::MAGNITUDE_BITS) - 1) << C::MAGNITUDE_AT);
        let mut trials = [0, limit / 3, limit - 1].into_iter().flat_map(|size| [word(size), word(size) | other_bits]);
        let layer = Self { limit, width };
        trials.all(|word| quick(word).map(f64::to_bits) == layer.variate::<C>(word).map(f64::to_bits)).then_some(layer)
    }
}

pub struct Ziggurat<C> {
    layers: [Layer; 256],
    sampler: Sampler,
    cut: std::marker::PhantomData<C>,
}

impl<C: Cut> Ziggurat<C> {
    /// # Safety
    /// `sampler` must be safe to call with any bit generator, from now on.
    pub unsafe fn measure(sampler: Sampler) -> Self {
        let mut filler = Twister::for_task([0, 0], 0);
        let mut quick = |word| {
            let mut replay = Replay { first: Some(word), rest: &mut filler, has_gone_on: false };
            // SAFETY: the caller vouches for the sampler.
            let variate = unsafe { sampler(&BitGenerator::over(&mut replay)) };
            (replay.first.is_none() && !replay.has_gone_on).then_some(variate)
        };
        let layers = std::array::from_fn(|number| Layer::measure::<C>(number as u64, &mut quick).unwrap_or_default());
        Self { layers, sampler, cut: std::marker::PhantomData }
    }

    /// `source` draws from `generator`.
    #[inline(always)]
    pub fn draw(&self, source: &mut impl Source, generator: &BitGenerator) -> f64 {
        let word = source.double_word();
        match self.layers[usize::from((word >> C::LAYER_AT) as u8)].variate::<C>(word) {
            Some(variate) => variate,
            None => source.lend(|| self.finish(word, generator)),
        }
    }

    /// As it cannot unwind, a single draw can end by jumping here, and then saves no registers.
    #[cold]
    #[inline(never)]
    extern "C" fn finish(&self, word: u64, generator: &BitGenerator) -> f64 {
        let mut replay = Replay { first: Some(word), rest: &mut { *generator }, has_gone_on: false };
        // SAFETY: `measure`'s caller vouched for the sampler.
        unsafe { (self.sampler)(&BitGenerator::over(&mut replay)) }
    }
}

/// A source with a double word put back.
struct Replay<'a, S> {
    first: Option<u64>,
    rest: &'a mut S,
    has_gone_on: bool,
}

impl<S> Replay<'_, S> {
    fn go_on(&mut self) -> &mut S {
        self.has_gone_on = true;
        self.rest
    }
}

impl<S: Source> Source for Replay<'_, S> {
    fn word(&mut self) -> u32 {
        self.go_on().word()
    }

    fn double_word(&mut self) -> u64 {
        self.first.take().unwrap_or_else(|| self.go_on().double_word())
    }

    fn fraction(&mut self) -> f64 {
        self.go_on().fraction()
    }
}
