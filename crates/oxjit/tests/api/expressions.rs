//! Compiled graphs beside plain Rust.

use crate::{Outcome, array, assert_close, device, noise};
use oxjit::{Array, ArrayView, Device, Element, Expr, Graph, Results};

fn evaluate<R: Results>(graph: &Graph, results: R, arguments: &[&dyn oxjit::Argument]) -> R::Arrays {
    graph.compile(device(), results).unwrap().call(arguments).unwrap()
}

fn values<T: Element>(array: Array<T>) -> Vec<T> {
    array.to_vec().unwrap()
}

#[test]
fn a_depth_map_takes_two_passes_and_no_temporary() -> Outcome {
    let (graph, depths) = (Graph::new(), noise(1, 70 * 90));
    let d = graph.input::<f64>(&[70, 90]);
    let function = graph.compile(device(), (d - d.min()) / (d.max() - d.min()))?;
    let plan = function.plan();
    // On a GPU, a kernel between the passes combines the blocks' results.
    assert_eq!((plan.loops, plan.allocations, plan.kernels), (2, 1, if device().is_gpu() { 3 } else { 0 }));
    let [low, high] = [f64::min, f64::max].map(|pick| depths.iter().copied().reduce(pick).unwrap());
    let wanted: Vec<_> = depths.iter().map(|depth| (depth - low) / (high - low)).collect();
    assert_eq!(values(function.call(&[&array(&[70, 90], &depths)])?), wanted);
    Ok(())
}

#[test]
fn independent_reductions_and_results_share_their_loops() -> Outcome {
    let graph = Graph::new();
    let x = graph.input::<f32>(&[3, 2]);
    let (low, high) = (x.min_axes(&[0]), x.max_axes(&[0]));
    let function = graph.compile(device(), [x - low, high - x])?;
    assert_eq!((function.plan().loops, function.plan().allocations), (3, 4));
    let results = function.call(&[&array(&[3, 2], &[1f32, 8., 3., 4., 2., 6.])])?;
    assert_eq!(results.map(values), [[0., 4., 2., 0., 1., 2.], [2., 0., 0., 4., 1., 2.]]);
    Ok(())
}

#[test]
fn a_reduction_waits_for_a_later_one_along_the_same_axes() -> Outcome {
    let graph = Graph::new();
    let (x, centre) = (graph.input::<i64>(&[3, 2]), graph.input::<i64>(&[2]));
    let function = graph.compile(device(), [x.sum_axes(&[0]), (x - centre * 2).abs().max_axes(&[0])])?;
    // One for the doubled centre, and a nest of two for both reductions.
    assert_eq!(function.plan().loops, 3);
    let results = function.call(&[&array(&[3, 2], &[1i64, 8, 3, 4, 2, 6]), &array(&[2], &[0i64, 5])])?;
    assert_eq!(results.map(values), [[6, 18], [3, 6]]);
    Ok(())
}

#[test]
fn an_input_that_is_also_a_result_keeps_its_place() {
    let graph = Graph::new();
    let (first, second) = (graph.input::<i64>(&[2]), graph.input::<i64>(&[2]));
    let results =
        evaluate(&graph, [first, second - second.min()], &[&array(&[2], &[1i64, 2]), &array(&[2], &[5i64, 9])]);
    assert_eq!(results.map(values), [[1, 2], [0, 4]]);
}

#[test]
fn operands_broadcast() {
    let graph = Graph::new();
    let (column, row, one) = (graph.input::<i32>(&[2, 1]), graph.input::<i32>(&[3]), graph.input::<i32>(&[1, 1, 1]));
    let arguments = [array(&[2, 1], &[1, 2]), array(&[3], &[10, 20, 30]), array(&[1, 1, 1], &[-5])];
    let sum = 100 - (column + 1) * -row + one * graph.scalar::<i32>();
    let sum = evaluate(&graph, sum, &[&arguments[0], &arguments[1], &arguments[2], &-2]);
    assert_eq!(sum.shape(), [1, 2, 3]);
    assert_eq!(values(sum), [130, 150, 170, 140, 170, 200]);
}

#[test]
fn reductions_take_any_axes() {
    for shape in [[3, 70, 9], [40, 1, 300], [1, 1, 1]] {
        let data: Vec<i32> = noise(2, shape.iter().product()).iter().map(|x| (x * 2e9) as i32).collect();
        for axes in [&[][..], &[0], &[1], &[2], &[2, 0], &[0, 1], &[0, 1, 2]] {
            let graph = Graph::new();
            let x = graph.input::<i32>(&shape);
            let results = (x.sum_axes(axes), x.min_axes(axes), x.max_axes(axes), x.cast::<f64>().mean_axes(axes));
            let (sum, min, max, mean) = evaluate(&graph, results, &[&array(&shape, &data)]);
            let kept: Vec<_> = (0..3).filter(|axis| !axes.contains(axis)).collect();
            assert_eq!(sum.shape(), kept.iter().map(|&axis| shape[axis]).collect::<Vec<_>>());
            let mut lanes = vec![Vec::new(); sum.size()];
            for (at, &value) in data.iter().enumerate() {
                let index = [at / shape[2] / shape[1], at / shape[2] % shape[1], at % shape[2]];
                lanes[kept.iter().fold(0, |lane, &axis| lane * shape[axis] + index[axis])].push(value);
            }
            let sums: Vec<i64> = lanes.iter().map(|lane| lane.iter().copied().map(i64::from).sum()).collect();
            assert_eq!(values(sum), sums, "{shape:?} along {axes:?}");
            assert!(values(min).iter().eq(lanes.iter().filter_map(|lane| lane.iter().min())));
            assert!(values(max).iter().eq(lanes.iter().filter_map(|lane| lane.iter().max())));
            assert_close(
                &values(mean),
                &sums.iter().map(|&sum| sum as f64 / lanes[0].len() as f64).collect::<Vec<_>>(),
                0.,
            );
        }
    }
}

#[test]
fn reductions_have_numpy_s_edge_cases() {
    let graph = Graph::new();
    let (bytes, floats, empty) = (graph.input::<u8>(&[3]), graph.input::<f32>(&[3]), graph.input::<f32>(&[0, 2]));
    let of_bytes = (bytes.sum(), bytes.min(), bytes.gt(200).sum());
    let of_floats = [floats.min(), floats.max(), empty.mean(), empty.sum_axes(&[0]), empty.max_axes(&[1]), -empty];
    let (bytes, floats) = (array(&[3], &[255u8, 200, 250]), array(&[3], &[1., f32::NAN, 2.]));
    let ((sum, min, count), of_floats) =
        evaluate(&graph, (of_bytes, of_floats), &[&bytes, &floats, &array::<f32>(&[0, 2], &[])]);
    assert_eq!((values(sum), values(min), values(count)), (vec![705], vec![200], vec![2]));
    let of_floats = of_floats.map(values);
    assert!(of_floats[..3].iter().all(|result| result[0].is_nan()));
    assert_eq!(of_floats[3..], [vec![0., 0.], vec![], vec![]]);
}

#[test]
fn views_pick_the_right_elements() {
    let graph = Graph::new();
    let input = graph.input::<i64>(&[2, 3, 4]);
    for (x, factor) in [(input, 1), (input * 3, 3)] {
        let cases: [(Expr<i64>, &[i64]); 9] = [
            (x.at(0, 1).transpose().slice(0, 1..3), &[13, 17, 21, 14, 18, 22]),
            (x.permute(&[1, 2, 0]).at(0, 2), &[8, 20, 9, 21, 10, 22, 11, 23]),
            (x.flip(2).step_by(2, 3).at(1, 0), &[3, 0, 15, 12]),
            (x.slice(1, 2..).slice(2, ..=1).flip(1), &[8, 9, 20, 21]),
            (x.reshape(&[6, 4]).at(1, 3), &[3, 7, 11, 15, 19, 23]),
            (x.transpose().reshape(&[24]).slice(0, 2..6), &[4, 16, 8, 20]),
            (x.at(2, 3).at(1, 2).at(0, 1), &[23]),
            (x.at(2, 0).at(1, 1).insert_axis(1).broadcast_to(&[2, 2, 2]), &[4, 4, 16, 16, 4, 4, 16, 16]),
            (x.slice(0, 2..), &[]),
        ];
        let results = evaluate(&graph, cases.map(|case| case.0), &[&array(&[2, 3, 4], &Vec::from_iter(0..24i64))]);
        for (result, (_, wanted)) in results.into_iter().zip(cases) {
            assert_eq!(values(result), wanted.iter().map(|value| value * factor).collect::<Vec<_>>());
        }
    }
}

#[test]
fn elementary_functions_agree_with_rust_s() {
    let (graph, data) = (Graph::new(), noise(3, 70).iter().map(|x| 0.5 + 0.45 * x).collect::<Vec<_>>());
    let x = graph.input::<f64>(&[70]);
    macro_rules! cases {
        ($($name:ident($($other:literal)?))*) => { [$((x.$name($($other)?), (|x| x.$name($($other)?)) as fn(f64) -> f64)),*] };
    }
    let cases = cases!(
        sqrt() cbrt() exp() exp2() exp_m1() ln() log2() log10() ln_1p() sin() cos() tan() asin() acos() atan() sinh()
        cosh() tanh() asinh() atanh() floor() ceil() trunc() round_ties_even() powf(1.7) atan2(0.3) hypot(2.)
    );
    let results = (cases.map(|case| case.0), (1. / x).acosh().cosh() * x, x.erf() + x.erfc());
    let (results, first, second) = evaluate(&graph, results, &[&array(&[70], &data)]);
    for (result, (_, function)) in results.into_iter().zip(cases) {
        assert_close(&values(result), &data.iter().copied().map(function).collect::<Vec<_>>(), 1e-15);
    }
    assert_close(&[values(first), values(second)].concat(), &[1.; 140], 1e-14);
}

#[test]
fn comparisons_select_and_casts_follow_numpy() {
    let graph = Graph::new();
    let (x, mask, flag) = (graph.input::<f32>(&[4]), graph.input::<bool>(&[4]), graph.scalar::<bool>());
    let n = x.cast::<i16>();
    let tests = [x.lt(2.5), x.le(2.5), x.ge(2.5), x.ne(x.abs()), (!mask & x.gt(0.)) | x.eq(0.), mask ^ flag, x.cast()];
    let integers = [n, n.div_floor(2), n.mod_floor(3), n.div_floor(0), n.minimum(1).maximum(-1), n * 200, n & 6];
    let results = (tests, integers, mask.select(x, -1.), n.cast::<u8>());
    let (x, mask) = (array(&[4], &[-7.9f32, 0., 2.5, 300.]), array(&[4], &[true, false, true, false]));
    let (tests, integers, chosen, bytes) = evaluate(&graph, results, &[&x, &mask, &true]);
    let wanted = [[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 1, 1], [1, 0, 0, 0], [0, 1, 0, 1], [0, 1, 0, 1], [1, 0, 1, 1]];
    assert_eq!(tests.map(values), wanted.map(|row| row.map(|bit| bit == 1)));
    let wanted =
        [[-7, 0, 2, 300], [-4, 0, 1, 150], [2, 0, 2, 0], [0; 4], [-1, 0, 1, 1], [-1400, 0, 400, -5536], [0, 0, 2, 4]];
    assert_eq!(integers.map(values), wanted);
    assert_eq!((values(chosen), values(bytes)), (vec![-7.9, -1., 2.5, -1.], vec![249, 0, 2, 44]));
}

#[test]
fn each_result_has_memory_of_its_own() -> Outcome {
    let (graph, input) = (Graph::new(), array(&[2], &[1u32, 2]));
    let x = graph.input::<u32>(&[2]);
    let [mut first, second, constant] = evaluate(&graph, [x, x, graph.constant(7).broadcast_to(&[2])], &[&input]);
    let copy = first.to_device(device())?;
    first.copy_from_slice(&[8, 9])?;
    let (zeros, moved) = (Array::zeros(device(), &[2])?, first.to_device(Device::cpu())?);
    assert_eq!(
        [input, second, copy, constant, moved, zeros].map(values),
        [[1, 2], [1, 2], [1, 2], [7, 7], [8, 9], [0, 0]]
    );
    Ok(())
}

#[test]
fn threads_share_a_function_on_borrowed_slices() -> Outcome {
    let graph = Graph::new();
    let function = &graph.compile(Device::cpu(), (graph.input::<u16>(&[300_000]) + 1).sum())?;
    std::thread::scope(|scope| {
        for value in 0..3u16 {
            scope.spawn(move || {
                let sum = function.call(&[&ArrayView::from_slice(&[300_000], &vec![value; 300_000]).unwrap()]);
                assert_eq!(sum.unwrap().as_slice(), Some(&[300_000 * (u64::from(value) + 1)][..]));
            });
        }
    });
    Ok(())
}

#[test]
fn a_long_chain_compiles() {
    let graph = Graph::new();
    let x = graph.input::<i64>(&[3]);
    let last = (0..1000).fold(x, |total, _| total + x);
    assert_eq!(values(evaluate(&graph, last, &[&array(&[3], &[1i64, 2, 3])])), [1001, 2002, 3003]);
}
