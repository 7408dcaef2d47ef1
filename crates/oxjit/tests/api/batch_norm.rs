//! Batch normalisation beside the known answer, finite differences and plain Rust, and each device beside the other.

use crate::{Outcome, array, assert_close, device, noise};
use oxjit::Array;
use oxjit::nn::batch_norm::{self, Statistics};
use oxjit::nn::*;
use std::sync::{Arc, Mutex};

/// The six methods on plain numbers. Each takes its batches or samples, then its values for the features.
struct Methods<D>(D);

macro_rules! methods {
    ($device:ident, $vector:ident, $make_vector:expr, $make_batch:expr, $read_vector:expr, $read_batch:expr) => {
        impl<U: UnitValue<U>> Methods<$device<U>> {
            fn call<const N: usize>(&self, method: u8, inputs: &[&[f64]]) -> Result<Vec<Vec<f64>>, TrainingError> {
                let unit = |at: usize| inputs[at].iter().map(|&value| U::from_f64(value)).collect::<Vec<_>>();
                let v = |at| -> $vector<U, N> { $make_vector(unit(at)) };
                let b = |at| -> <$vector<U, N> as BatchDataType>::Type { $make_batch(unit(at)) };
                let device: &dyn DeviceBatchNorm<U, $vector<U, N>, $vector<U, N>, N> = &self.0;
                let (batch, vectors) = match method {
                    1 => (None, vec![device.forward_batch_norm(&v(0), &v(1), &v(2), &v(3), &v(4))?]),
                    2 => (
                        None,
                        <[_; 3]>::from(device.forward_batch_norm_train(&v(0), &v(1), &v(2), &v(3), &v(4))?).into(),
                    ),
                    3 => (Some(device.batch_forward_batch_norm(&b(0), &v(1), &v(2), &v(3), &v(4))?), vec![]),
                    4 => {
                        let out =
                            device.batch_forward_batch_norm_train(&b(0), &v(1), &v(2), &v(3), &v(4), unit(5)[0])?;
                        (Some(out.0), vec![out.1, out.2, out.3, out.4])
                    }
                    5 => (None, <[_; 3]>::from(device.backward_batch_norm(&v(0), &v(1), &v(2), &v(3), &v(4))?).into()),
                    _ => {
                        let out = device.batch_backward_batch_norm(&b(0), &b(1), &v(2), &v(3), &v(4))?;
                        (Some(out.0), vec![out.1, out.2])
                    }
                };
                let results = batch.iter().map($read_batch).chain(vectors.iter().map($read_vector));
                Ok(results.map(|values: Vec<U>| values.into_iter().map(Into::into).collect()).collect())
            }
        }
    };
}

fn pool() -> Arc<Mutex<MemoryPool>> {
    Arc::new(Mutex::new(MemoryPool::new().unwrap()))
}

methods!(
    DeviceCpu,
    Arr,
    |values| Arr::try_from(values).unwrap(),
    |values| SerializedVec::try_from(values).unwrap(),
    |vector: &Arr<U, N>| vector.to_vec(),
    |batch: &SerializedVec<U, Arr<U, N>>| batch.iter().flat_map(|row| row.to_vec()).collect()
);

methods!(
    DeviceGpu,
    CudaTensor1dPtr,
    |values: Vec<U>| {
        let mut tensor = CudaTensor1dPtr::new(&pool()).unwrap();
        tensor.memcpy(&values).map(|()| tensor).unwrap()
    },
    |values: Vec<U>| {
        let (rows, mut values) = (values.len() / N, values.into_iter());
        CudaVec::with_initializer(rows, &pool(), || values.next().unwrap()).unwrap()
    },
    |vector: &CudaTensor1dPtr<U, N>| vector.read_to_vec().unwrap(),
    |batch: &CudaVec<U, CudaTensor1dPtr<U, N>>| batch.read_to_vec().unwrap()
);

/// Calls a method on both devices, which must agree.
fn call<U: UnitValue<U>, const N: usize>(method: u8, inputs: &[&[f64]]) -> Result<Vec<Vec<f64>>, TrainingError> {
    let on_cpu = Methods(DeviceCpu::<U>::new()?).call::<N>(method, inputs);
    match (&on_cpu, &Methods(DeviceGpu::<U>::new(&pool())?).call::<N>(method, inputs)) {
        (Ok(cpu), Ok(gpu)) => {
            assert_close(&gpu.concat(), &cpu.concat(), if size_of::<U>() == 4 { 1e-6 } else { 1e-12 })
        }
        (cpu, gpu) => assert_eq!(format!("{cpu:?}"), format!("{gpu:?}")),
    }
    on_cpu
}

#[test]
fn the_known_answer() -> Outcome {
    let x = [1., 2., 6.];
    for call in [call::<f32, 1>, call::<f64, 1>] {
        let forward = call(4, &[&x, &[2.], &[1.], &[0.], &[1.], &[0.9]])?;
        assert_close(&forward[0], &[-0.85164, 0.07418, 3.77746], 1e-5);
        assert_close(&forward[1..].concat(), &[3., 0.4629100003, 0.3, 1.3666667], 2e-7);
        let backward = call(6, &[&[1., -2., 0.5], &x, &[2.], &forward[1], &forward[2]])?;
        assert_close(&backward.concat(), &[1.2785133, -1.5981417, 0.3196284, 0.694365, -0.5], 3e-7);
    }
    Ok(())
}

#[test]
fn given_statistics_are_used_as_they_are() -> Outcome {
    let vectors: [&[f64]; 4] = [&[2., -1.], &[1., 0.5], &[3., 0.], &[4. - 1e-6, 0.]];
    let with = |x: &'static [f64]| [&[x][..], &vectors].concat();
    for call in [call::<f32, 2>, call::<f64, 2>] {
        assert_close(&call(1, &with(&[7., 0.002]))?.concat(), &[5., -1.5], 1e-6);
        assert_close(&call(2, &with(&[7., 0.002]))?.concat(), &[5., -1.5, 3., 0., 0.5, 1000.], 1e-6);
        assert_close(&call(3, &with(&[7., 0.002, 3., 0., 1., -1.]))?.concat(), &[5., -1.5, 1., 0.5, -1., 1000.5], 1e-6);
        let one_row = call(4, &[&with(&[7., 0.002])[..], &[&[0.]]].concat())?;
        assert_close(&one_row.concat(), &[1., 0.5, 7., 0.002, 1000., 1000., 7., 0.002, 0., 0.], 1e-6);
    }
    Ok(())
}

#[test]
fn both_backward_methods_match_finite_differences() -> Outcome {
    const STEP: f64 = 1e-5;
    for (forward, backward, rows) in [(2, 5, 1), (4, 6, 5)] {
        let (inputs, dy) = ([noise(1, 3 * rows), noise(2, 3), noise(3, 3)], noise(4, 3 * rows));
        let run = |[x, scale, bias]: &[Vec<f64>; 3]| {
            call::<f64, 3>(forward, &[x, scale, bias, &[0.3, -1., 2.], &[0.5, 1., 3.], &[0.9]]).unwrap()
        };
        let saved = run(&inputs);
        let gradients = call::<f64, 3>(backward, &[&dy, &inputs[0], &inputs[1], &saved[1], &saved[2]])?;
        for (which, gradient) in gradients.iter().enumerate() {
            let loss = |at: usize, change: f64| {
                let mut moved = inputs.clone();
                moved[which][at] += change;
                run(&moved)[0].iter().zip(&dy).map(|(y, dy)| y * dy).sum::<f64>()
            };
            let slopes = (0..inputs[which].len()).map(|at| (loss(at, STEP) - loss(at, -STEP)) / (2. * STEP));
            assert_close(gradient, &slopes.collect::<Vec<_>>(), 1e-8);
        }
    }
    Ok(())
}

/// `[y, mean, variance, dx, dscale, dbias]` by the book, for a scale of 1 and a bias of 0.
fn reference(x: &[f64], dy: &[f64], features: usize, positions: usize) -> [Vec<f64>; 6] {
    let (feature, count) = (|at| at / positions % features, (x.len() / features) as f64);
    let means = |term: &dyn Fn(usize) -> f64| {
        let mut sums = vec![0.; features];
        (0..x.len()).for_each(|at| sums[feature(at)] += term(at));
        sums.into_iter().map(|sum| sum / count).collect::<Vec<_>>()
    };
    let mean = means(&|at| x[at]);
    let variance = means(&|at| (x[at] - mean[feature(at)]).powi(2));
    let r = |at| 1. / (variance[feature(at)] + 1e-6).sqrt();
    let y: Vec<_> = (0..x.len()).map(|at| (x[at] - mean[feature(at)]) * r(at)).collect();
    let (slope, intercept) = (means(&|at| dy[at] * y[at]), means(&|at| dy[at]));
    let dx = (0..x.len()).map(|at| r(at) * (dy[at] - intercept[feature(at)] - y[at] * slope[feature(at)])).collect();
    let [dscale, dbias] = [slope, intercept].map(|means| means.iter().map(|mean| mean * count).collect());
    [y, mean, variance, dx, dscale, dbias]
}

#[test]
fn single_precision_stays_accurate_when_the_mean_dwarfs_the_spread() -> Outcome {
    for shape in [&[2000, 3][..], &[37, 300], &[5, 4, 7, 9], &[1, 2, 100], &[700, 1]] {
        let (size, features) = (shape.iter().product(), shape[1]);
        let x: Vec<f32> = noise(5, size).iter().map(|x| (1e4 + 3.5 * x) as f32).collect();
        let dy: Vec<f32> = noise(6, size).iter().map(|dy| (1. + dy) as f32).collect();
        let [wide_x, wide_dy] = [&x, &dy].map(|values| values.iter().map(|&value| value.into()).collect::<Vec<_>>());
        let wanted = reference(&wide_x, &wide_dy, features, shape[2..].iter().product());

        let (x, dy) = (array(shape, &x), array(shape, &dy));
        let [ones, zeros] = [1f32, 0.].map(|value| array(&[features], &vec![value; features]));
        let [y, mean, r, _, variance] =
            batch_norm::train(x.view(), [&ones, &zeros, &zeros, &ones].map(Array::view), 1e-6, 0.)?;
        let [dx, dscale, dbias] =
            batch_norm::backward(dy.view(), x.view(), [&ones, &mean, &r].map(Array::view), Statistics::OfBatch)?;
        assert_eq!((y.shape(), dx.shape(), y.device()), (shape, shape, device()));
        for (got, wanted) in [y, mean, variance, dx, dscale, dbias].iter().zip(wanted) {
            assert_close(&got.to_vec()?, &wanted, 3e-6);
        }
    }
    Ok(())
}

#[test]
fn the_devices_agree_on_a_large_batch() -> Outcome {
    let [x, dy, scale, bias] =
        [(7, 150 * 130), (8, 150 * 130), (9, 130), (10, 130)].map(|(seed, size)| noise(seed, size));
    for call in [call::<f32, 130>, call::<f64, 130>] {
        let forward = call(4, &[&x, &scale, &bias, &bias, &[1.; 130], &[0.9]])?;
        assert_close(
            &call(3, &[&x, &scale, &bias, &forward[1], &reference(&x, &dy, 130, 1)[2]])?[0],
            &forward[0],
            1e-5,
        );
        let backward = call(6, &[&dy, &x, &scale, &forward[1], &forward[2]])?;
        assert_close(&backward[1], &reference(&x, &dy, 130, 1)[4], 1e-5);
    }
    Ok(())
}

#[test]
fn bad_batches_and_momenta_are_errors() {
    let (one, message) =
        (&[1.][..], |method, inputs: &[&[f64]]| format!("{:?}", call::<f32, 1>(method, inputs).unwrap_err()));
    let empty = r#"("the batch is empty: its shape is [0, 1]")"#;
    assert_eq!(message(3, &[&[], one, one, one, one]), format!("EvaluateError(InvalidStateError{empty})"));
    assert_eq!(message(4, &[&[], one, one, one, one, one]), format!("InvalidInputError{empty}"));
    assert_eq!(message(6, &[&[], &[], one, one, one]), format!("InvalidInputError{empty}"));
    assert!(message(6, &[&[1., 2.], &[1., 2., 3.], one, one, one]).starts_with("SizeMismatchError"));
    for momentum in [-0.5, 1.5, f64::NAN] {
        assert!(message(4, &[one, one, one, one, one, &[momentum]]).contains("momentum must be between 0 and 1"));
    }
}

#[test]
fn wrong_lengths_are_errors() -> Outcome {
    assert!(Arr::<f32, 2>::try_from(vec![1.; 3]).is_err());
    assert!(SerializedVec::<f32, Arr<f32, 2>>::try_from(vec![1.; 3]).is_err());
    let mut batch = CudaVec::<f32, CudaTensor1dPtr<f32, 2>>::new(2, &pool())?;
    assert!(batch.memcpy(&[1.; 3]).is_err());
    assert_eq!((batch.len(), batch.read_to_vec()?), (2, vec![0.; 4]));
    let (x, two, three) = (array(&[1, 2], &[0f32; 2]), array(&[2], &[0f32; 2]), array(&[3], &[0f32; 3]));
    let error = batch_norm::infer(x.view(), [&two, &three, &two, &two].map(Array::view), 1e-6).unwrap_err();
    assert_eq!(error.to_string(), "the batch has 2 features, but the bias has shape [3]");
    Ok(())
}

#[test]
fn arr_has_arithmetic() {
    let (a, b) = (Arr::from([1f32, 2.]), Arr::from([4., 8.]));
    assert_eq!(-((&a + &b) * 2. - &b / &a), Arr::from([-6., -16.]));
    assert_eq!(SerializedVec::from(vec![a, b, Arr::new()]).as_slice(), [1., 2., 4., 8., 0., 0.]);
}

#[derive(Debug)]
struct Pixel([f32; 2]);
#[derive(Debug)]
struct Pixels(Vec<f32>);

impl BatchDataType for Pixel {
    type Type = Pixels;
}

impl From<Arr<f32, 2>> for Pixel {
    fn from(values: Arr<f32, 2>) -> Pixel {
        Pixel([values[0], values[1]])
    }
}

impl<'a> From<&'a Pixel> for ArrView<'a, f32, 2> {
    fn from(pixel: &'a Pixel) -> Self {
        (&pixel.0).into()
    }
}

impl TryFrom<Converter<SerializedVec<f32, Arr<f32, 2>>>> for Pixels {
    type Error = TypeConvertError;

    fn try_from(batch: Converter<SerializedVec<f32, Arr<f32, 2>>>) -> Result<Pixels, TypeConvertError> {
        Ok(Pixels(batch.0.as_slice().to_vec()))
    }
}

impl<'a> TryFrom<&'a Pixels> for SerializedVecView<'a, f32, Arr<f32, 2>> {
    type Error = TypeConvertError;

    fn try_from(pixels: &'a Pixels) -> Result<Self, TypeConvertError> {
        pixels.0.as_slice().try_into()
    }
}

#[test]
fn a_caller_s_own_types_are_converted() -> Outcome {
    let (device, one): (&dyn DeviceBatchNorm<_, _, Pixel, 2>, _) = (&DeviceCpu::<f32>::new()?, Arr::from([1.; 2]));
    assert_close(&device.forward_batch_norm(&Pixel([3., 5.]), &one, &one, &one, &one)?.0, &[3., 5.], 1e-5);
    let batch = |values: &[f32]| device.batch_forward_batch_norm(&Pixels(values.to_vec()), &one, &one, &one, &one);
    assert_close(&batch(&[3., 5., 7., 9.])?.0, &[3., 5., 7., 9.], 1e-5);
    assert!(matches!(batch(&[3.]), Err(EvaluateError::TypeConvertError(_))));
    Ok(())
}
