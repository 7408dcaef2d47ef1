//! The mathematics of batch normalisation, on arrays of any device.
//!
//! A batch has the shape `[rows, features]`, or more axes after those, as `[N, C, H, W]` has. Every other array has
//! one element for each feature. Statistics are taken over all axes but that of the features. No argument is changed.
//!
//! ```
//! use oxjit::nn::batch_norm;
//! use oxjit::{Array, Device};
//!
//! let device = Device::current()?;
//! let images = Array::from_slice(device, &[1, 1, 2, 2], &[1f32, 3., 3., 1.])?;
//! let (one, zero) = (Array::from_slice(device, &[1], &[1f32])?, Array::zeros(device, &[1])?);
//! let [y, mean, ..] = batch_norm::train(images.view(), [&one, &zero, &zero, &one].map(Array::view), 0., 0.9)?;
//! assert_eq!((y.to_vec()?, mean.to_vec()?), (vec![-1., 1., 1., -1.], vec![2.]));
//! # Ok::<(), oxjit::Error>(())
//! ```

use super::cache::cached;
use crate::{Argument, Array, ArrayView, Error, Expr, Float, Graph, Result};

/// Where the mean and the variance of a forward pass came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Statistics {
    /// From the batch, as in [`train`], so each output depends on every row.
    OfBatch,
    /// From the caller, as in [`infer`].
    Given,
}

/// A batch is seen as `[rows, features, positions]`, and these are the axes that are not the features'.
const ACROSS: &[usize] = &[0, 2];

/// Normalises with the statistics that it is given: `y = scale * (x - mean) / sqrt(variance + epsilon) + bias`.
///
/// `vectors` is `[scale, bias, mean, variance]`. It gives `[y, mean, 1 / sqrt(variance + epsilon)]`.
pub fn infer<U: Float>(x: ArrayView<U>, vectors: [ArrayView<U>; 4], epsilon: f64) -> Result<[Array<U>; 3]> {
    check_epsilon(epsilon)?;
    let names = ["scale", "bias", "mean", "variance"];
    run("infer", [x], names, vectors, [epsilon], |[x], [scale, bias, mean, variance], [epsilon]| {
        let inverse_deviation = 1. / (variance + epsilon).sqrt();
        [normalise(x, scale * inverse_deviation, bias, mean), mean.cast(), inverse_deviation.cast()]
    })
}

/// Normalises with the batch's own mean and biased variance, and blends those into the running ones, of which it keeps
/// the share `momentum`.
///
/// `vectors` is `[scale, bias, running_mean, running_variance]`. It gives
/// `[y, mean, 1 / sqrt(variance + epsilon), running_mean, running_variance]`.
pub fn train<U: Float>(
    x: ArrayView<U>,
    vectors: [ArrayView<U>; 4],
    epsilon: f64,
    momentum: f64,
) -> Result<[Array<U>; 5]> {
    check_epsilon(epsilon)?;
    if !(0. ..=1.).contains(&momentum) {
        return Err(Error::Argument(format!("the momentum must be between 0 and 1, not {momentum}")));
    }
    let names = ["scale", "bias", "running mean", "running variance"];
    run("train", [x], names, vectors, [epsilon, momentum], |[x], vectors, [epsilon, momentum]| {
        let [scale, bias, running_mean, running_variance] = vectors;
        // Both moments in one pass. They are taken about one of the samples, so a large mean cancels nothing.
        let origin = x.at(0, 0).at(1, 0);
        let distance = (x - spread(origin)).cast::<f64>();
        let offset = distance.mean_axes(ACROSS);
        let variance = ((distance * distance).mean_axes(ACROSS) - offset * offset).maximum(0.);
        let mean = origin.cast::<f64>() + offset;
        let inverse_deviation = 1. / (variance + epsilon).sqrt();
        let blend = |old, new| (momentum * old + (1. - momentum) * new).cast();
        let y = normalise(x, scale * inverse_deviation, bias, mean);
        [y, mean.cast(), inverse_deviation.cast(), blend(running_mean, mean), blend(running_variance, variance)]
    })
}

/// The gradients of a forward pass on `x`, given the gradient `dy` of its output.
///
/// `vectors` is `[scale, mean, inverse_deviation]`, the last two as the forward pass gave them. It gives
/// `[dx, dscale, dbias]`, of which the last two are sums over the batch.
pub fn backward<U: Float>(
    dy: ArrayView<U>,
    x: ArrayView<U>,
    vectors: [ArrayView<U>; 3],
    statistics: Statistics,
) -> Result<[Array<U>; 3]> {
    if dy.shape() != x.shape() {
        return Err(Error::Shape(format!("the gradient has shape {:?}, but the input {:?}", dy.shape(), x.shape())));
    }
    let name = if statistics == Statistics::OfBatch { "backward of train" } else { "backward of infer" };
    let names = ["scale", "saved mean", "saved inverse deviation"];
    run(name, [dy, x], names, vectors, [], |[dy, x], [scale, mean, inverse_deviation], []| {
        let centred = x - spread::<U>(mean.cast());
        let gain = spread::<U>((scale * inverse_deviation).cast());
        let [dbias, covariation] = [dy, dy * centred].map(|terms| terms.cast::<f64>().sum_axes(ACROSS));
        if statistics == Statistics::Given {
            return [gain * dy, (covariation * inverse_deviation).cast(), dbias.cast()];
        }
        // The saved mean was rounded, which matters when it dwarfs the spread. The batch tells what was lost.
        let shape = x.shape();
        let residue = centred.cast::<f64>().mean_axes(ACROSS);
        let lost = (mean + residue).cast::<U>().eq(mean.cast::<U>()).select(residue, 0.);
        let dscale = (covariation - lost * dbias) * inverse_deviation;
        let count = (shape[0] * shape[2]) as f64;
        let slope = dscale * inverse_deviation / count;
        let intercept = dbias / count - lost * slope;
        let dx = gain * (dy - spread::<U>(intercept.cast()) - centred * spread::<U>(slope.cast()));
        [dx, dscale.cast(), dbias.cast()]
    })
}

/// Something that each feature has. These are few, so all are computed in `f64`.
type PerFeature<'g> = Expr<'g, f64>;

/// Lines a value for each feature up with a batch.
fn spread<U: Float>(values: Expr<U>) -> Expr<U> {
    values.insert_axis(1)
}

/// `gain * (x - mean) + bias`. The bias takes up what rounding the mean to `U` loses.
fn normalise<'g, U: Float>(
    x: Expr<'g, U>,
    gain: PerFeature<'g>,
    bias: PerFeature<'g>,
    mean: PerFeature<'g>,
) -> Expr<'g, U> {
    let rounded = mean.cast::<U>();
    let bias = bias - gain * (mean - rounded.cast::<f64>());
    (x - spread(rounded)) * spread::<U>(gain.cast()) + spread::<U>(bias.cast())
}

fn check_epsilon(epsilon: f64) -> Result<()> {
    let refusal = || Error::Argument(format!("epsilon must be finite and not negative, not {epsilon}"));
    (epsilon.is_finite() && epsilon >= 0.).then_some(()).ok_or_else(refusal)
}

/// Checks the shapes, compiles the formula if it is new for them, and calls it. Its first result is a batch.
fn run<U: Float, const B: usize, const V: usize, const S: usize, const R: usize>(
    name: &'static str,
    batches: [ArrayView<U>; B],
    names: [&str; V],
    vectors: [ArrayView<U>; V],
    scalars: [f64; S],
    formula: impl for<'g> FnOnce([Expr<'g, U>; B], [PerFeature<'g>; V], [Expr<'g, f64>; S]) -> [Expr<'g, U>; R],
) -> Result<[Array<U>; R]> {
    let device = batches[0].device();
    let given = batches[0].shape();
    let shape = match given {
        &[rows, features, ref rest @ ..] => [rows, features, rest.iter().product()],
        _ => return Err(Error::Shape(format!("a batch needs axes for rows and features, but has shape {given:?}"))),
    };
    if shape.contains(&0) {
        return Err(Error::Argument(format!("the batch is empty: its shape is {given:?}")));
    }
    if let Some((name, vector)) = names.iter().zip(&vectors).find(|pair| pair.1.shape() != [shape[1]]) {
        let features = shape[1];
        let own = vector.shape();
        return Err(Error::Shape(format!("the batch has {features} features, but the {name} has shape {own:?}")));
    }
    let function = cached((name, device, shape), || {
        let graph = Graph::new();
        let batches = [(); B].map(|()| graph.input(&shape));
        let vectors = [(); V].map(|()| graph.input::<U>(&[shape[1]]).cast());
        graph.compile(device, formula(batches, vectors, [(); S].map(|()| graph.scalar())))
    })?;
    let batches = batches.iter().map(|batch| batch.reshape(&shape)).collect::<Result<Vec<_>>>()?;
    let arrays = batches.iter().chain(&vectors).map(|array| array as &dyn Argument);
    let mut results = function.call(&arrays.chain(scalars.iter().map(|scalar| scalar as _)).collect::<Vec<_>>())?;
    results[0].set_shape(given)?;
    Ok(results)
}
