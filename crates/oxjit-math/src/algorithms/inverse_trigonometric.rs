//! `asin`, `acos`, `atan` and `atan2`: an identity brings the argument of one odd series within 1/2.

use std::f64::consts::{FRAC_PI_2, PI};

use super::{Algorithm, Outcome};
use crate::coefficients::{ASIN, ATAN, HALF_PI};
use crate::number::{Evaluator, Float, Mask};

/// `y` and `w` such that `asin(a) = pi/2 - 2 (y + y w)` beyond 1/2. Up to 1/2, `asin(a) = a + a w`.
#[inline(always)]
fn arcsine_series<T: Evaluator>(a: Float<T>) -> (Float<T>, Float<T>) {
    let half_gap = a.mul_add(-0.5, 0.5);
    let z = (a * a).at_most(half_gap);
    (half_gap.sqrt(), z * z.polynomial(ASIN))
}

pub struct Asin;

impl Algorithm<1> for Asin {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        let half_pi = HALF_PI.of::<T>();
        let a = x.abs();
        let (y, w) = arcsine_series(a);
        let u = y * -2.0;
        let far = (u + u.mul_add(w, half_pi[1])) + half_pi[0];
        (a.gt(0.5).select(far, a.mul_add(w, a)).flip(x.sign_bit()), None)
    }
}

pub struct Acos;

impl Algorithm<1> for Acos {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        let a = x.abs();
        let (y, w) = arcsine_series(a);
        let far = a.gt(0.5);
        let u = far.select((y * -2.0).flip(x.sign_bit()), x);
        (far.select(x.lt(0.0).select(PI, 0.0), FRAC_PI_2) - u.mul_add(w, u), None)
    }
}

/// The angle of the point `(run, rise)`, neither negative, mirrored to the left where `mirrored` holds.
#[inline(always)]
fn angle<T: Evaluator>(rise: Float<T>, run: Float<T>, mirrored: Option<Mask<T>>) -> Float<T> {
    // The angle is `turns * pi/2 + atan(t)`, measured from the nearest axis or the diagonal.
    let steep = rise.gt(run + run);
    let sloped = (rise + rise).gt(run);
    let above = steep.select(-run, sloped.select(rise - run, rise));
    let below = steep.select(rise, sloped.select(rise + run, run));
    let mut t = above / below;
    let mut turns = steep.select(1.0, sloped.select(0.5, 0.0));
    if let Some(mirrored) = mirrored {
        t = mirrored.select(-t, t);
        turns = mirrored.select(2.0 - turns, turns);
    }
    let half_pi = HALF_PI.of::<T>();
    let z = t * t;
    turns.mul_add(half_pi[0], t) + (t * z).mul_add(z.polynomial(ATAN), turns * half_pi[1])
}

pub struct Atan;

impl Algorithm<1> for Atan {
    #[inline(always)]
    fn common<T: Evaluator>([x]: [Float<T>; 1]) -> Outcome<T> {
        (angle(x.abs(), x.lift(1.0), None).flip(x.sign_bit()), None)
    }
}

pub struct Atan2;

impl Algorithm<2> for Atan2 {
    #[inline(always)]
    fn common<T: Evaluator>([y, x]: [Float<T>; 2]) -> Outcome<T> {
        let (rise, run) = (y.abs(), x.abs());
        // The origin counts as a point on the horizontal axis.
        let value = angle(rise, (rise + run).eq(0.0).select(1.0, run), Some(x.bits().lt(0)));
        (value.flip(y.sign_bit()), Some((rise + run).gt(T::pick(1e38, 5e307))))
    }

    #[inline(always)]
    fn rare<T: Evaluator>([y, x]: [Float<T>; 2]) -> Float<T> {
        let (rise, run) = (y.abs(), x.abs());
        let diagonal = rise.eq(run);
        angle(diagonal.select(1.0, rise * 0.25), diagonal.select(1.0, run * 0.25), Some(x.bits().lt(0)))
            .flip(y.sign_bit())
    }
}
