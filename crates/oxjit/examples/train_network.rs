//! Trains a small network to tell points inside a circle from those outside, on a GPU if there is one.
//!
//! The layers are dense, batch norm, ReLU and dense. Run it with `cargo run --release --example train_network`.

use oxjit::nn::batch_norm::{self, Statistics};
use oxjit::{Array, Device, Expr, Graph};

const ROWS: usize = 128;
const HIDDEN: usize = 16;
const STEPS: usize = 500;
const RATE: f32 = 0.5;

/// The matrix product, as a sum over a broadcast product that is never stored.
fn product<'g>(a: Expr<'g, f32>, b: Expr<'g, f32>) -> Expr<'g, f32> {
    (a.insert_axis(2) * b).sum_axes(&[1])
}

/// The loss before each step of gradient descent.
fn train(device: Device) -> oxjit::Result<Vec<f32>> {
    let graph = Graph::new();
    let dense = graph.compile(device, product(graph.input(&[ROWS, 2]), graph.input(&[2, HIDDEN])))?;

    // The last layer and the logistic loss, forward and back.
    let graph = Graph::new();
    let (normal, labels) = (graph.input::<f32>(&[ROWS, HIDDEN]), graph.input::<f32>(&[ROWS, 1]));
    let weights = graph.input::<f32>(&[HIDDEN, 1]);
    let hidden = normal.maximum(0.);
    let score = product(hidden, weights);
    let loss = (score.maximum(0.) - score * labels + (-score.abs()).exp().ln_1p()).mean();
    let dscore = (1. / (1. + (-score).exp()) - labels) / ROWS as f32;
    let dnormal = normal.gt(0.).select(dscore * weights.transpose(), 0.);
    let head = graph.compile(device, (loss, dnormal, weights - RATE * product(hidden.transpose(), dscore)))?;

    let graph = Graph::new();
    let (points, dhidden) = (graph.input::<f32>(&[ROWS, 2]), graph.input::<f32>(&[ROWS, HIDDEN]));
    let weights = graph.input::<f32>(&[2, HIDDEN]) - RATE * product(points.transpose(), dhidden);
    let [scale, dscale, bias, dbias] = [(); 4].map(|()| graph.input::<f32>(&[HIDDEN]));
    let descend = graph.compile(device, [weights, scale - RATE * dscale, bias - RATE * dbias])?;

    // The points are far from the origin, which would stall a network that did not normalise.
    let scatter = |count: usize| (1..=count).map(|at| ((at * at) as f32).sin()).collect::<Vec<_>>();
    let offsets = scatter(2 * ROWS);
    let labels: Vec<_> = offsets.chunks(2).map(|point| f32::from(point[0].hypot(point[1]) < 1.)).collect();
    let labels = Array::from_slice(device, &[ROWS, 1], &labels)?;
    let points = Array::from_slice(device, &[ROWS, 2], &offsets.iter().map(|x| 100. + x).collect::<Vec<_>>())?;

    let mut first = Array::from_slice(device, &[2, HIDDEN], &scatter(2 * HIDDEN))?;
    let mut last = Array::<f32>::zeros(device, &[HIDDEN, 1])?;
    let filled = |value: f32| Array::from_slice(device, &[HIDDEN], &[value; HIDDEN]);
    let (mut scale, mut bias, mut running) = (filled(1.)?, filled(0.)?, [filled(0.)?, filled(1.)?]);
    let mut losses = Vec::new();
    for _ in 0..STEPS {
        let hidden = dense.call(&[&points, &first])?;
        let vectors = [&scale, &bias, &running[0], &running[1]].map(Array::view);
        let [normal, mean, r, running_mean, running_variance] = batch_norm::train(hidden.view(), vectors, 1e-6, 0.9)?;
        let (loss, dnormal, updated) = head.call(&[&normal, &labels, &last])?;
        let saved = [&scale, &mean, &r].map(Array::view);
        let [dhidden, dscale, dbias] = batch_norm::backward(dnormal.view(), hidden.view(), saved, Statistics::OfBatch)?;
        [first, scale, bias] = descend.call(&[&points, &dhidden, &first, &scale, &dscale, &bias, &dbias])?;
        (last, running) = (updated, [running_mean, running_variance]);
        losses.extend(loss.to_vec()?);
    }
    Ok(losses)
}

fn main() -> oxjit::Result<()> {
    let device = Device::current()?;
    println!("training on {device}");
    for (step, loss) in train(device)?.iter().enumerate().step_by(STEPS / 10) {
        println!("step {step:3}: loss {loss:.4}");
    }
    Ok(())
}

#[test]
fn the_loss_falls() -> oxjit::Result<()> {
    let losses = train(Device::cpu())?;
    assert!(losses[STEPS - 1] < losses[0] / 4., "it went from {} to {}", losses[0], losses[STEPS - 1]);
    Ok(())
}
