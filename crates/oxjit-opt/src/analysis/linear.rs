//! Sums of multiples of unknowns.

use oxjit_ir::{Binary, Func, Value};
use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linear<T = Value> {
    /// No factor is zero.
    pub terms: SmallVec<[(T, i128); 4]>,
    pub constant: i128,
}

impl<T: Copy + PartialEq> Linear<T> {
    pub fn constant(constant: i128) -> Linear<T> {
        Linear { terms: SmallVec::new(), constant }
    }

    pub fn term(unknown: T) -> Linear<T> {
        Linear { terms: [(unknown, 1)][..].into(), constant: 0 }
    }

    pub fn factor(&self, unknown: T) -> i128 {
        self.terms.iter().find(|term| term.0 == unknown).map_or(0, |term| term.1)
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn add_term(&mut self, unknown: T, factor: i128) {
        match self.terms.iter_mut().find(|term| term.0 == unknown) {
            Some(term) => term.1 = term.1.wrapping_add(factor),
            None => self.terms.push((unknown, factor)),
        }
        self.terms.retain(|term| term.1 != 0);
    }

    /// `self + factor * other`.
    pub fn plus(mut self, factor: i128, other: &Linear<T>) -> Linear<T> {
        other.terms.iter().for_each(|&(unknown, own)| self.add_term(unknown, own.wrapping_mul(factor)));
        self.shifted(other.constant.wrapping_mul(factor))
    }

    pub fn shifted(mut self, by: i128) -> Linear<T> {
        self.constant = self.constant.wrapping_add(by);
        self
    }

    pub fn map<U: Copy + PartialEq>(&self, rename: impl Fn(T) -> U) -> Linear<U> {
        let mut renamed = Linear::constant(self.constant);
        self.terms.iter().for_each(|&(unknown, factor)| renamed.add_term(rename(unknown), factor));
        renamed
    }
}

/// A longer sum is not worth expanding.
const MAX_STEPS: usize = 256;

impl Linear {
    /// A sum of multiples of values, in terms of values that are not themselves sums. It holds modulo 2^64.
    pub fn expand(func: &Func, sum: &[(Value, i128)]) -> Option<Linear> {
        let mut pending = sum.to_vec();
        let mut expanded = Linear::constant(0);
        for _ in 0..MAX_STEPS {
            let Some((value, factor)) = pending.pop() else { return Some(expanded) };
            let scaled = |known: i64| i128::from(known.wrapping_mul(factor as i64));
            match (func.as_int(value), func.as_binary(value)) {
                (Some(known), _) => expanded.constant += scaled(known),
                (_, Some((Binary::Add, x, y))) => pending.extend([(x, factor), (y, factor)]),
                (_, Some((Binary::Sub, x, y))) => pending.extend([(x, factor), (y, -factor)]),
                (_, Some((Binary::Mul, x, y))) if let Some(known) = func.as_int(y) => pending.push((x, scaled(known))),
                _ => expanded.add_term(value, factor),
            }
        }
        None
    }
}

/// `a - b`, if the two are sums that differ only by a constant.
pub fn constant_difference(func: &Func, a: Value, b: Value) -> Option<i64> {
    Linear::expand(func, &[(a, 1), (b, -1)])?.as_constant().map(|difference| difference as i64)
}
