//! The six methods beside nncombinator's, which has the same interface.

const N: usize = 19;

/// Every result of every method, as plain numbers.
macro_rules! results {
    ($unit:ty, $rows:expr, $($import:path),*) => {{
        $(use $import;)*
        type Sample = Arr<$unit, N>;
        let wave = |pace: f64, count: usize| -> Vec<$unit> {
            (1..=count).map(|at| (1.5 + (pace * (at * at) as f64).sin()) as $unit).collect()
        };
        let [sample, loss, scale, bias, mean, variance] =
            [1., 2., 3., 4., 5., 6.].map(|pace| Sample::try_from(wave(pace, N)).unwrap());
        let [x, dy] = [7., 8.].map(|pace| SerializedVec::<$unit, Sample>::try_from(wave(pace, $rows * N)).unwrap());
        let device = DeviceCpu::<$unit>::new().unwrap();
        let device: &dyn DeviceBatchNorm<$unit, Sample, Sample, N> = &device;

        let first = device.forward_batch_norm(&sample, &scale, &bias, &mean, &variance).unwrap();
        let second = device.forward_batch_norm_train(&sample, &scale, &bias, &mean, &variance).unwrap();
        let third = device.batch_forward_batch_norm(&x, &scale, &bias, &mean, &variance).unwrap();
        let fourth = device.batch_forward_batch_norm_train(&x, &scale, &bias, &mean, &variance, 0.9).unwrap();
        // Its `dx` is left out: nncombinator's is zero, and ours is the derivative.
        let fifth = device.backward_batch_norm(&loss, &sample, &scale, &second.1, &second.2).unwrap();
        let sixth = device.batch_backward_batch_norm(&dy, &x, &scale, &fourth.1, &fourth.2).unwrap();

        let vectors =
            [first, second.0, second.1, second.2, fourth.1, fourth.2, fourth.3, fourth.4, fifth.1, fifth.2, sixth.1, sixth.2];
        let mut all: Vec<Vec<$unit>> = vectors.iter().map(|vector| vector.iter().copied().collect()).collect();
        for batch in [third, fourth.0, sixth.0] {
            all.push(batch.iter().flat_map(|row| row.iter().copied().collect::<Vec<_>>()).collect());
        }
        all
    }};
}

macro_rules! agreement {
    ($name:ident, $unit:ty, $tolerance:expr) => {
        #[test]
        fn $name() {
            for rows in [1, 5, 37] {
                let ours = results!(
                    $unit,
                    rows,
                    oxjit::nn::Arr,
                    oxjit::nn::SerializedVec,
                    oxjit::nn::DeviceCpu,
                    oxjit::nn::DeviceBatchNorm
                );
                let theirs = results!(
                    $unit,
                    rows,
                    nncombinator::arr::Arr,
                    nncombinator::arr::SerializedVec,
                    nncombinator::device::DeviceCpu,
                    nncombinator::device::batchnormalization::DeviceBatchNorm
                );
                for (which, (ours, theirs)) in ours.iter().zip(&theirs).enumerate() {
                    let is_close = |(a, b): (&$unit, &$unit)| (a - b).abs() <= $tolerance * b.abs().max(1.);
                    let agree = ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_close);
                    assert!(agree, "result {which} of {rows} rows is {ours:?}, not {theirs:?}");
                }
            }
        }
    };
}

agreement!(single_precision_agrees, f32, 5e-5);
agreement!(double_precision_agrees, f64, 1e-12);
