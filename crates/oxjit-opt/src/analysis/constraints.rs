//! Decides whether linear constraints can all hold over the integers.
//!
//! Equalities are removed exactly, by substitutions that map integers onto integers, so a parity argument is not
//! lost. Inequalities are then removed by Fourier-Motzkin elimination, rounding each towards the integers. The answer
//! "no" is a proof. "Yes" only means that none was found, and is also given where the work would grow too large.

use super::Linear;

const MAX_INEQUALITIES: usize = 160;
/// A constraint with a greater factor is dropped, so that no arithmetic here overflows.
const MAX_FACTOR: i128 = 1 << 40;
const MAX_CONSTANT: i128 = 1 << 80;

#[derive(Clone, Debug)]
pub struct System<T> {
    /// Each is zero.
    pub equalities: Vec<Linear<T>>,
    /// None is negative.
    pub inequalities: Vec<Linear<T>>,
}

impl<T> Default for System<T> {
    fn default() -> System<T> {
        System { equalities: Vec::new(), inequalities: Vec::new() }
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

fn is_manageable<T>(sum: &Linear<T>) -> bool {
    sum.constant.abs() <= MAX_CONSTANT && sum.terms.iter().all(|term| term.1.abs() <= MAX_FACTOR)
}

/// Divides by the greatest common divisor of the factors, rounding the constant down. Tells whether that was exact.
fn normalise<T>(sum: &mut Linear<T>) -> bool {
    let divisor = sum.terms.iter().fold(0, |divisor, term| gcd(divisor, term.1)).max(1);
    let is_exact = sum.constant % divisor == 0;
    sum.terms.iter_mut().for_each(|term| term.1 /= divisor);
    sum.constant = sum.constant.div_euclid(divisor);
    is_exact
}

/// Adds `change` to an unknown, wherever it stands.
fn substitute<T: Copy + PartialEq>(sum: &mut Linear<T>, unknown: T, change: &Linear<T>) {
    let factor = sum.factor(unknown);
    if factor != 0 {
        *sum = sum.clone().plus(factor, change);
    }
}

impl<T: Copy + Ord> System<T> {
    pub fn extend<U: Copy + PartialEq>(&mut self, other: &System<U>, rename: impl Fn(U) -> T) {
        self.equalities.extend(other.equalities.iter().map(|sum| sum.map(&rename)));
        self.inequalities.extend(other.inequalities.iter().map(|sum| sum.map(&rename)));
    }

    pub fn may_hold(mut self) -> bool {
        self.remove_equalities(&mut None) && self.inequalities_may_hold()
    }

    /// The one value that the equalities leave for a sum, if there is one.
    pub fn fixed_value(mut self, sum: Linear<T>) -> Option<i128> {
        let mut followed = Some(sum);
        self.remove_equalities(&mut followed);
        followed?.as_constant()
    }

    /// False if they contradict each other. `followed` is rewritten with them, or lost.
    fn remove_equalities(&mut self, followed: &mut Option<Linear<T>>) -> bool {
        loop {
            self.equalities.retain(is_manageable);
            self.inequalities.retain(is_manageable);
            followed.take_if(|sum| !is_manageable(sum));
            let Some(equality) = self.equalities.last_mut() else { return true };
            if !normalise(equality) || equality.as_constant().is_some_and(|constant| constant != 0) {
                return false;
            }
            let Some(&(unknown, factor)) = equality.terms.iter().min_by_key(|term| term.1.abs()) else {
                self.equalities.pop();
                continue;
            };
            let mut change = Linear::constant(0);
            if factor.abs() == 1 {
                change = change.plus(-factor, equality);
            } else {
                // A step of Euclid's algorithm on the factors.
                let others = equality.terms.iter().filter(|term| term.0 != unknown);
                others.for_each(|&(other, own)| change.add_term(other, -(own / factor)));
            }
            let sums = self.equalities.iter_mut().chain(&mut self.inequalities).chain(followed.as_mut());
            sums.for_each(|sum| substitute(sum, unknown, &change));
        }
    }

    fn inequalities_may_hold(self) -> bool {
        let mut sums = self.inequalities;
        loop {
            for sum in &mut sums {
                normalise(sum);
                sum.terms.sort_unstable();
            }
            if sums.iter().any(|sum| sum.as_constant().is_some_and(|constant| constant < 0)) {
                return false;
            }
            sums.retain(|sum| !sum.terms.is_empty() && is_manageable(sum));
            // Of those with the same terms, the first is then the strongest.
            sums.sort_unstable_by(|a, b| (&a.terms, a.constant).cmp(&(&b.terms, b.constant)));
            sums.dedup_by(|later, earlier| later.terms == earlier.terms);
            let Some((unknown, _)) = cheapest_unknown(&sums).filter(|cheapest| cheapest.1 <= MAX_INEQUALITIES) else {
                return true;
            };
            let lower: Vec<_> = sums.extract_if(.., |sum| sum.factor(unknown) > 0).collect();
            let upper: Vec<_> = sums.extract_if(.., |sum| sum.factor(unknown) < 0).collect();
            for below in &lower {
                for above in &upper {
                    let scaled = Linear::constant(0).plus(-above.factor(unknown), below);
                    sums.push(scaled.plus(below.factor(unknown), above));
                }
            }
            if sums.len() > 2 * MAX_INEQUALITIES {
                return true;
            }
        }
    }
}

/// The unknown whose removal makes the fewest new inequalities, with their number.
fn cheapest_unknown<T: Copy + Ord>(sums: &[Linear<T>]) -> Option<(T, usize)> {
    let mut signs: Vec<_> = sums.iter().flat_map(|sum| &sum.terms).map(|term| (term.0, term.1 > 0)).collect();
    signs.sort_unstable();
    let pairs = |uses: &[(T, bool)]| {
        let positive = uses.iter().filter(|used| used.1).count();
        (uses[0].0, positive * (uses.len() - positive))
    };
    signs.chunk_by(|a, b| a.0 == b.0).map(pairs).min_by_key(|unknown| unknown.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REACH: i128 = 3;

    fn sum(factors: [i128; 3], constant: i128) -> Linear<usize> {
        let mut sum = Linear::constant(constant);
        factors.into_iter().enumerate().for_each(|(unknown, factor)| sum.add_term(unknown, factor));
        sum
    }

    fn has_solution(system: &System<usize>) -> bool {
        let side = 2 * REACH + 1;
        (0..side.pow(3)).any(|code| {
            let point = [code % side, code / side % side, code / side / side].map(|at| at - REACH);
            let at = |sum: &Linear<usize>| sum.constant + sum.terms.iter().map(|t| t.1 * point[t.0]).sum::<i128>();
            system.equalities.iter().all(|sum| at(sum) == 0) && system.inequalities.iter().all(|sum| at(sum) >= 0)
        })
    }

    #[test]
    fn it_never_denies_a_solution_and_finds_most_contradictions() {
        let mut state = 1u64;
        let mut draw = |reach: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            i128::from((state >> 33) % (2 * reach + 1)) - i128::from(reach)
        };
        let mut contradictions = 0;
        let mut found = 0;
        for round in 0..2000 {
            let mut random = || sum([draw(3), draw(3), draw(3)], draw(6));
            let equalities = (0..round % 3).map(|_| random()).collect();
            let mut system = System { equalities, inequalities: (0..3).map(|_| random()).collect() };
            for unknown in 0..3 {
                let both_ends = [1, -1].map(|sign| Linear::constant(REACH).plus(sign, &Linear::term(unknown)));
                system.inequalities.extend(both_ends);
            }
            let is_solvable = has_solution(&system);
            let may_hold = system.clone().may_hold();
            assert!(may_hold || !is_solvable, "{system:?}");
            contradictions += usize::from(!is_solvable);
            found += usize::from(!may_hold);
        }
        assert!(found * 10 > contradictions * 9, "{found} of {contradictions}");
    }

    #[test]
    fn equalities_fix_a_difference() {
        let system = System { equalities: vec![sum([2, -2, 0], 6)], inequalities: Vec::new() };
        assert_eq!(system.clone().fixed_value(sum([-1, 1, 0], 0)), Some(3));
        assert_eq!(system.fixed_value(sum([1, 0, 0], 0)), None);
    }
}
