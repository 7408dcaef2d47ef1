//! Each mistake is an error that names its cause.

use crate::{Outcome, array, device};
use oxjit::{Array, ArrayView, Device, DeviceError, Error, Graph};

#[test]
fn compiling_reports_the_first_mistake() {
    macro_rules! cases {
        ($($x:ident => $expression:expr, $message:literal;)*) => {$(
            let graph = Graph::new();
            let $x = graph.input::<f32>(&[2, 3]);
            let later = ($expression + $x).at(9, 9);
            assert_eq!(graph.compile(device(), later).unwrap_err().to_string(), $message);
        )*};
    }
    let other = Graph::new();
    cases! {
        x => x + x.transpose(), "the shapes [2, 3] and [3, 2] cannot be broadcast together";
        x => x.broadcast_to(&[3]), "the shape [2, 3] cannot be broadcast to [3]";
        x => x.broadcast_to(&[usize::MAX, 2, 3]), "an array of shape [18446744073709551615, 2, 3] is too large";
        x => x.mean_axes(&[2]), "the shape [2, 3] has no axis 2";
        x => x.sum_axes(&[1, 1]), "the axes [1, 1] repeat axis 1";
        x => x.slice(0, ..0).min(), "the shape [0, 3] has no least or greatest element along [0, 1]";
        x => x.reshape(&[4]), "the shape [4] holds 4 elements, not 6";
        x => x.reshape(&[1; 33]), "an array has at most 32 axes, not 33";
        x => x.permute(&[0, 0]), "[0, 0] is not an order of the axes of [2, 3]";
        x => x.insert_axis(3), "cannot insert axis 3 into the shape [2, 3]";
        x => x.at(1, 3), "axis 1 of the shape [2, 3] has no position 3";
        x => x.slice(1, 1..=3), "1..4 is not within axis 1, of extent 3";
        x => x.step_by(0, 0), "a step cannot be zero";
        x => x * other.constant(1f32), "an expression belongs to another graph";
    }
    assert!(matches!(Graph::new().compile(device(), other.constant(1)), Err(Error::Argument(_))));
}

#[test]
fn a_call_checks_its_arguments() -> Outcome {
    let graph = Graph::new();
    let function = graph.compile(device(), graph.input::<f32>(&[2]) * graph.scalar::<f32>())?;
    let (good, long) = (array(&[2], &[1f32, 2.]), array(&[3], &[0f32; 3]));
    let message = |arguments: &[&dyn oxjit::Argument]| function.call(arguments).unwrap_err().to_string();
    assert_eq!(message(&[&good]), "the function has 2 inputs, but was given 1");
    assert_eq!(message(&[&good, &2f64]), "input 1 is one float32, but was given one float64");
    assert_eq!(message(&[&2f32, &good]), "input 0 is an array of float32 with shape [2], but was given one float32");
    assert!(message(&[&long, &2f32]).ends_with("but was given an array of float32 with shape [3]"));
    let from_cpu = function.call(&[&good.to_device(Device::cpu())?, &2f32]);
    assert_eq!(matches!(from_cpu, Err(Error::Device(DeviceError::WrongDevice { .. }))), device().is_gpu());
    assert_eq!(function.call(&[&good, &2f32])?.to_vec()?, [2., 4.]);
    Ok(())
}

#[test]
fn arrays_check_their_sizes() -> Outcome {
    assert!(matches!(Array::from_slice(device(), &[2, 2], &[1, 2, 3]), Err(Error::Shape(_))));
    assert!(matches!(ArrayView::from_slice(&[1 << 32, 1 << 32], &[0; 0]), Err(Error::Shape(_))));
    let mut pair = array(&[2], &[1, 2]);
    assert!(pair.copy_from_slice(&[3]).is_err() && pair.set_shape(&[3]).is_err());
    assert_eq!((pair.shape(), pair.to_vec()?), (&[2][..], vec![1, 2]));
    Ok(())
}

#[test]
fn running_out_of_memory_is_an_error() -> Outcome {
    let graph = Graph::new();
    let function = graph.compile(device(), graph.scalar::<f64>().broadcast_to(&[1 << 55]))?;
    for outcome in [function.call(&[&1f64]), Array::zeros(device(), &[1 << 55])] {
        assert!(matches!(outcome, Err(Error::Run(_) | Error::Device(DeviceError::OutOfMemory { .. }))), "{outcome:?}");
    }
    Ok(())
}
