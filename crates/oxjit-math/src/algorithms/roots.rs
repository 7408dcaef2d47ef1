//! `cbrt` and `hypot`: a first result, corrected by its exact residual, so that exact roots come out exact.

use super::exponential::Exponent;
use super::logarithm::{Decomposed, is_abnormal};
use super::{Algorithm, Outcome};
use crate::coefficients::CBRT;
use crate::number::{Evaluator, Float};

#[inline(always)]
fn cube_root<T: Evaluator>(Decomposed { k, f, .. }: Decomposed<T>) -> Float<T> {
    const UP: f64 = 1.259_921_049_894_873_2;
    const DOWN: f64 = 1.0 / UP;
    let third = Exponent::nearest_product(k, 1.0 / 3.0, T::BIAS);
    // `left` is -1, 0 or 1, so a parabola gives its power of two and the cube root of that.
    let left = third.n.mul_add(-3.0, k);
    let cube = (f + 1.0) * left.mul_add(0.25, 0.75).mul_add(left, 1.0);
    let guess = f.polynomial(CBRT) * left.mul_add((UP + DOWN) / 2.0 - 1.0, (UP - DOWN) / 2.0).mul_add(left, 1.0);
    let (square, square_low) = guess.exact_product(guess);
    let e = (-guess).mul_add(square_low, (-guess).fma(square, cube)) * (1.0 / cube);
    // The binomial series of (1 - e)^(-1/3).
    let series = e.mul_add(14.0 / 81.0, 2.0 / 9.0).mul_add(e, 1.0 / 3.0);
    (guess * e).mul_add(series, guess) * third.power()
}

pub struct Cbrt;

impl Algorithm<1> for Cbrt {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        let zero = x.eq(0.0);
        let value = cube_root(Decomposed::normal(x.abs())).flip(x.sign_bit());
        (zero.select(x, value), Some(is_abnormal(x.abs()) & !zero))
    }

    #[inline(always)]
    fn rare<T: Evaluator>([x]: [Float<T>; 1]) -> Float<T> {
        x.abs().lt(f64::INFINITY).select(cube_root(Decomposed::positive(x.abs())).flip(x.sign_bit()), x)
    }
}

/// The length of `(a, b)`, neither negative, where the larger square is far from overflow and underflow or is zero.
#[inline(always)]
fn length<T: Evaluator>(a: Float<T>, b: Float<T>) -> Float<T> {
    let (long, short) = (a.at_least(b), b.at_most(a));
    let (square, square_low) = long.exact_product(long);
    let root = short.mul_add(short, square).sqrt();
    let (check, check_low) = root.exact_product(root);
    let residual = short.fma(short, square - check) + (square_low - check_low);
    (residual / root.at_least(f64::MIN_POSITIVE)).mul_add(0.5, root)
}

pub struct Hypot;

impl Algorithm<2> for Hypot {
    #[inline(always)]
    fn common<T: Evaluator>([x, y]: [Float<T>; 2]) -> Outcome<T> {
        let size = x.abs() + y.abs();
        if T::SINGLE {
            let (a, b) = (x.widen(), y.widen());
            return (Float::narrowed(x.0, a.mul_add(a, b * b).sqrt()), Some(!size.eq(size)));
        }
        (length(x.abs(), y.abs()), Some(!size.lt(1e150) | (size.lt(1e-135) & size.gt(0.0))))
    }

    #[inline(always)]
    fn rare<T: Evaluator>([x, y]: [Float<T>; 2]) -> Float<T> {
        const SCALE: f64 = f64::from_bits((1023 + 700) << 52);
        let (a, b) = (x.abs(), y.abs());
        let scale = (a + b).lt(1.0).select(SCALE, 1.0 / SCALE);
        (a.eq(f64::INFINITY) | b.eq(f64::INFINITY)).select(f64::INFINITY, length(a * scale, b * scale) / scale)
    }
}
