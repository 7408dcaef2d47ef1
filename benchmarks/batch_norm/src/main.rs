//! Times a training step, forward and backward, in each crate. It prints `name rows features seconds` for each.

use std::hint::black_box;
use std::time::{Duration, Instant};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The seconds that a step takes, and the `dx` that it gives.
type Measured = Outcome<(f64, Vec<f32>)>;

/// The median of the calls that fit in 0.3 s, and of at least three, after one that is not counted.
fn seconds<T>(mut step: impl FnMut() -> Outcome<T>) -> Outcome<f64> {
    step()?;
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || began.elapsed() < Duration::from_millis(300) {
        let start = Instant::now();
        black_box(step()?);
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64())
}

/// Two of the crates have the same interface.
macro_rules! with_device_batch_norm {
    ($name:ident, $($import:path),*) => {
        fn $name<const N: usize>(x: &[f32], dy: &[f32]) -> Measured {
            $(use $import;)*
            let device = DeviceCpu::<f32>::new()?;
            let (ones, zeros) = (Arr::<f32, N>::try_from(vec![1.; N])?, Arr::<f32, N>::new());
            let batch = |values: &[f32]| SerializedVec::<f32, Arr<f32, N>>::try_from(values.to_vec());
            let (x, dy) = (batch(x)?, batch(dy)?);
            let step = || -> Outcome<_> {
                let forward = DeviceBatchNorm::<f32, _, Arr<f32, N>, N>::batch_forward_batch_norm_train(
                    &device, &x, &ones, &zeros, &zeros, &ones, 0.9,
                )?;
                let backward = DeviceBatchNorm::<f32, _, Arr<f32, N>, N>::batch_backward_batch_norm(
                    &device, &dy, &x, &ones, &forward.1, &forward.2,
                )?;
                Ok((backward, forward))
            };
            let dx = step()?.0.0.iter().flat_map(|row| row.iter().copied().collect::<Vec<_>>()).collect();
            Ok((seconds(step)?, dx))
        }
    };
}

with_device_batch_norm!(
    with_oxjit,
    oxjit::nn::Arr,
    oxjit::nn::SerializedVec,
    oxjit::nn::DeviceCpu,
    oxjit::nn::DeviceBatchNorm
);
with_device_batch_norm!(
    with_nncombinator,
    nncombinator::arr::Arr,
    nncombinator::arr::SerializedVec,
    nncombinator::device::DeviceCpu,
    nncombinator::device::batchnormalization::DeviceBatchNorm
);

fn with_candle<const N: usize>(x: &[f32], dy: &[f32]) -> Measured {
    use candle_core::{DType, Device, Tensor, Var};
    let (shape, cpu) = ((x.len() / N, N), &Device::Cpu);
    let (x, dy) = (Var::from_slice(x, shape, cpu)?, Tensor::from_slice(dy, shape, cpu)?);
    let [ones, zeros] = [Var::ones, Var::zeros].map(|make| move || make(N, DType::F32, cpu).map(Var::into_inner));
    let layer = candle_nn::BatchNorm::new_with_momentum(N, zeros()?, ones()?, ones()?, zeros()?, 1e-6, 0.1)?;
    let gradients = (layer.forward_train(&x)? * dy)?.backward()?;
    let dx = gradients.get(&x).ok_or("candle gave no gradient")?.flatten_all()?.to_vec1()?;
    // It cannot be handed a gradient. Timing it with one of ones spares it the product above.
    Ok((seconds(|| Ok(layer.forward_train(&x)?.backward()?))?, dx))
}

fn compare<const N: usize>(rows: usize) -> Outcome {
    let wave = |pace: f64| (0..rows * N).map(|at| (pace * (at * at) as f64).sin() as f32).collect::<Vec<_>>();
    let (x, dy) = (wave(1.), wave(0.7));
    let all = [
        ("oxjit", with_oxjit::<N>(&x, &dy)?),
        ("nncombinator", with_nncombinator::<N>(&x, &dy)?),
        ("candle-nn", with_candle::<N>(&x, &dy)?),
    ];
    let ours = &all[0].1.1;
    for (name, (seconds, dx)) in &all {
        if dx.len() != ours.len() || !dx.iter().zip(ours).all(|(a, b)| (a - b).abs() < 1e-3) {
            return Err(format!("{name} and oxjit disagree at {rows} x {N}").into());
        }
        println!("{name} {rows} {N} {seconds}");
    }
    Ok(())
}

fn main() -> Outcome {
    compare::<256>(64)?;
    compare::<1024>(512)?;
    compare::<1024>(4096)
}
