//! Quantiles of an array of real numbers, by the methods of Hyndman and Fan (1996) and NumPy's four others.

use crate::element::{Real, by_dtype};
use crate::lane::Array;
use crate::scratch::with_scratch;
use crate::select::arrange;
use oxjit_runtime::ArrayFields;

oxjit_runtime::symbols!(oxjit_quantiles);

/// In the order of `METHODS` in the library's `_order_statistics.py`. Those before `Linear` give one of the elements.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Method {
    InvertedCdf,
    ClosestObservation,
    Lower,
    Higher,
    Nearest,
    Linear,
    Midpoint,
    AveragedInvertedCdf,
    InterpolatedInvertedCdf,
    Hazen,
    Weibull,
    MedianUnbiased,
    NormalUnbiased,
}

use Method::*;

const METHODS: [Method; 13] = [
    InvertedCdf,
    ClosestObservation,
    Lower,
    Higher,
    Nearest,
    Linear,
    Midpoint,
    AveragedInvertedCdf,
    InterpolatedInvertedCdf,
    Hazen,
    Weibull,
    MedianUnbiased,
    NormalUnbiased,
];

impl Method {
    /// The two ranks that a quantile lies between, and how far it is from the first to the second.
    #[inline(never)]
    fn locate(self, q: f64, count: usize) -> ([usize; 2], f64) {
        let (n, last) = (count as f64, count as f64 - 1.0);
        let plotting = |alpha: f64, beta: f64| n * q + (alpha + q * (1.0 - alpha - beta)) - 1.0;
        let position = match self {
            InvertedCdf => (n * q - 1.0).ceil(),
            // A tie goes to the even observation, which they count from 1.
            ClosestObservation => (n * q).round_ties_even() - 1.0,
            Lower => (last * q).floor(),
            Higher => (last * q).ceil(),
            Nearest => (last * q).round_ties_even(),
            Linear => last * q,
            Midpoint => 0.5 * ((last * q).floor() + (last * q).ceil()),
            AveragedInvertedCdf if (n * q).fract() == 0.0 => n * q - 0.5,
            AveragedInvertedCdf => (n * q).floor(),
            InterpolatedInvertedCdf => plotting(0.0, 1.0),
            Hazen => plotting(0.5, 0.5),
            Weibull => plotting(0.0, 0.0),
            MedianUnbiased => plotting(1.0 / 3.0, 1.0 / 3.0),
            NormalUnbiased => plotting(0.375, 0.375),
        };
        let ranks = [position.floor(), position.floor() + 1.0].map(|rank| (rank as usize).min(count - 1));
        (ranks, position - position.floor())
    }
}

/// Writes a result for each of `levels`, which lie in [0, 1]. Gives 0 if there is not enough memory.
///
/// # Safety
/// The array must have this number of dimensions and this dtype, which is real. `levels` must be a new float64 vector,
/// and `out` a writable vector as long: of the array's dtype if the method gives an element, and otherwise of float64.
unsafe extern "C" fn oxjit_quantiles(
    array: *const ArrayFields,
    ndim: usize,
    kind: usize,
    size: usize,
    levels: *const ArrayFields,
    method: usize,
    skips_nan: bool,
    out: *const ArrayFields,
) -> i64 {
    // SAFETY: the caller vouches for the arrays. The method decides which view of `out` is used.
    unsafe {
        let (levels, method, floats) = (Array::new(levels, 1).as_slice(), METHODS[method], Array::new(out, 1));
        by_dtype!(
            kind,
            size,
            quantiles,
            (Array::new(array, ndim), levels, method, skips_nan, Array::new(out, 1), floats)
        )
    }
    .is_some()
    .into()
}

#[inline(never)]
fn quantiles<T: Real>(
    array: Array<T>,
    levels: &[f64],
    method: Method,
    skips_nan: bool,
    elements: Array<T>,
    floats: Array<f64>,
) -> Option<()> {
    let (Some(elements), Some(floats)) = (elements.lanes().next(), floats.lanes().next()) else { return Some(()) };
    with_scratch(array.size(), |codes| {
        let count = array.encode_into(codes);
        if count == 0 || (count < codes.len() && !skips_nan) {
            let nan = array.lanes().find_map(|lane| lane.iter().find(|element| element.to_f64().is_nan()));
            for at in 0..levels.len() {
                match nan {
                    _ if method >= Linear => floats.set(at, f64::NAN),
                    Some(nan) => elements.set(at, nan),
                    None => {}
                }
            }
            return Some(());
        }
        with_ranks(levels, method, count, &mut |ranks| arrange(codes, Some(ranks)))?;
        for (at, &q) in levels.iter().enumerate() {
            let (ranks, weight) = method.locate(q, count);
            let [low, high] = ranks.map(|rank| T::decode(codes[rank]));
            if method < Linear {
                elements.set(at, low);
            } else {
                floats.set(at, interpolate(low.to_f64(), high.to_f64(), weight));
            }
        }
        Some(())
    })?
}

fn with_ranks(levels: &[f64], method: Method, count: usize, work: &mut dyn FnMut(&[usize])) -> Option<()> {
    with_scratch(2 * levels.len(), |ranks| {
        ranks.as_chunks_mut().0.iter_mut().zip(levels).for_each(|(pair, &q)| *pair = method.locate(q, count).0);
        ranks.sort_unstable();
        work(ranks)
    })
}

/// Works from the nearer end, so that the result is monotonic and exact at both.
fn interpolate(low: f64, high: f64, weight: f64) -> f64 {
    if weight < 0.5 { low + (high - low) * weight } else { high - (high - low) * (1.0 - weight) }
}
