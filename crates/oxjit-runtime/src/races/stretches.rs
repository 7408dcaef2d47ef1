//! Whether the iterations of a loop keep to different stretches of an axis. A stretch includes both its ends, and is
//! empty if they are the wrong way round.

use crate::ArrayFields;

symbols!(oxjit_stretches_slide_apart, oxjit_stretches_are_apart);

/// A stretch that moves by `slope` from each iteration to the next.
#[repr(C)]
#[derive(Clone, Copy)]
struct Sliding {
    first: i64,
    last: i64,
    slope: i64,
}

#[repr(C)]
struct Pair {
    stretches: [Sliding; 2],
    iterations: i64,
    /// What a negative position has added, or what positions are the remainders of. 0 if that is not known.
    modulus: i64,
    is_remainder: i64,
}

impl Sliding {
    /// All that it covers in these iterations.
    fn reach(self, iterations: i128) -> (i128, i128) {
        let moved = i128::from(self.slope) * (iterations - 1);
        (i128::from(self.first) + moved.min(0), i128::from(self.last) + moved.max(0))
    }
}

impl Pair {
    fn is_apart(&self) -> bool {
        let ([one, other], iterations) = (self.stretches, i128::from(self.iterations));
        if iterations < 2 || one.last < one.first || other.last < other.first {
            return true;
        }
        let (reach, other_reach) = (one.reach(iterations), other.reach(iterations));
        let (least, greatest) = (reach.0.min(other_reach.0), reach.1.max(other_reach.1));
        let fits_once = greatest - least < self.modulus.into();
        let keeps_positions_apart = fits_once || (self.is_remainder == 0 && (least >= 0 || greatest < 0));
        if !keeps_positions_apart || least < i64::MIN.into() || greatest > i64::MAX.into() {
            return false;
        } else if reach.1 < other_reach.0 || other_reach.1 < reach.0 {
            return true;
        } else if one.slope != other.slope || one.slope == 0 {
            return false;
        }
        // They meet where the slope times the distance between their iterations lies between these.
        let (low, high) =
            (i128::from(one.first) - i128::from(other.last), i128::from(one.last) - i128::from(other.first));
        let slope = i128::from(one.slope).abs();
        let (nearest, farthest) =
            ((-(-low).div_euclid(slope)).max(1 - iterations), high.div_euclid(slope).min(iterations - 1));
        nearest > farthest || (nearest, farthest) == (0, 0)
    }
}

/// # Safety
/// `pair` must point to nine words.
unsafe extern "C" fn oxjit_stretches_slide_apart(pair: *const Pair) -> i64 {
    // SAFETY: the caller vouches for the words.
    unsafe { &*pair }.is_apart().into()
}

/// A stretch that one iteration covers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Covered {
    first: i64,
    last: i64,
    iteration: usize,
    is_stored: bool,
}

/// The farthest end so far, and the farthest of any other iteration than the one that has that.
#[derive(Default)]
struct Farthest([Option<Covered>; 2]);

impl Farthest {
    fn reaches(&self, next: Covered) -> bool {
        self.0.iter().flatten().any(|earlier| earlier.iteration != next.iteration && earlier.last >= next.first)
    }

    fn add(&mut self, next: Covered) {
        match self.0 {
            [Some(best), _] if best.iteration == next.iteration => {
                self.0[0] = Some(Covered { last: best.last.max(next.last), ..best })
            }
            [best, _] if best.is_none_or(|best| best.last < next.last) => self.0 = [Some(next), best],
            [_, second] if second.is_none_or(|second| second.last < next.last) => self.0[1] = Some(next),
            _ => {}
        }
    }
}

/// `rows` has `width` stretches for each iteration, and `stores` a bit for each of those that is stored to.
fn are_apart(rows: &[[i64; 2]], width: usize, stores: u64) -> bool {
    let is_reached = |stretch: &&[i64; 2]| stretch[0] <= stretch[1];
    let mut end = None;
    let ascend = rows.chunks(width).all(|row| {
        let follows = row.iter().filter(is_reached).all(|stretch| end < Some(stretch[0]));
        end = end.max(row.iter().filter(is_reached).map(|stretch| stretch[1]).max());
        follows
    });
    if ascend {
        return true;
    }
    let mut all = Vec::new();
    if all.try_reserve_exact(rows.len()).is_err() {
        return false;
    }
    for (at, &[first, last]) in rows.iter().enumerate().filter(|stretch| is_reached(&stretch.1)) {
        all.push(Covered { first, last, iteration: at / width, is_stored: stores >> (at % width) & 1 == 1 });
    }
    all.sort_unstable_by_key(|covered| covered.first);
    let (mut touched, mut stored) = (Farthest::default(), Farthest::default());
    all.into_iter().all(|next| {
        let collides = if next.is_stored { &touched } else { &stored }.reaches(next);
        touched.add(next);
        if next.is_stored {
            stored.add(next);
        }
        !collides
    })
}

/// # Safety
/// `table` must be a contiguous matrix of pairs of int64, with a row for each iteration and 1 to 64 columns.
unsafe extern "C" fn oxjit_stretches_are_apart(table: *const ArrayFields, stores: u64) -> i64 {
    // SAFETY: the caller vouches for the matrix.
    unsafe {
        let shape = ArrayFields::geometry(table, 2).0;
        let rows = std::slice::from_raw_parts((*table).data.cast(), (shape[0] * shape[1]) as usize);
        are_apart(rows, shape[1] as usize, stores).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(mut state: u64) -> impl FnMut(i64, i64) -> i64 {
        move |least, greatest| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            least + (state >> 33) as i64 % (greatest - least + 1)
        }
    }

    #[test]
    fn sliding_stretches_are_never_wrongly_apart() {
        let (mut draw, mut apart) = (numbers(1), 0);
        for _ in 0..20_000 {
            let slope = draw(-4, 4);
            let stretches = [0, 1].map(|_| {
                let first = draw(-6, 12);
                Sliding { first, last: first + draw(-1, 3), slope: if draw(0, 4) == 0 { draw(-4, 4) } else { slope } }
            });
            let pair = Pair { stretches, iterations: draw(0, 5), modulus: draw(1, 30), is_remainder: draw(0, 1) };
            let covered = |side: usize, at: i64| {
                let Sliding { first, last, slope } = stretches[side];
                let fold = |position: i64| {
                    if pair.is_remainder == 1 || position < 0 { position.rem_euclid(pair.modulus) } else { position }
                };
                let positions = (first + slope * at..=last + slope * at)
                    .filter(|&position| pair.is_remainder == 1 || position >= -pair.modulus);
                positions.map(fold).collect::<Vec<_>>()
            };
            let meet = |i, j| i != j && covered(0, i).iter().any(|position| covered(1, j).contains(position));
            let collides = (0..pair.iterations).any(|i| (0..pair.iterations).any(|j| meet(i, j)));
            assert!(!(pair.is_apart() && collides));
            let is_plain =
                pair.is_remainder == 0 && stretches.iter().all(|each| each.slope == slope && each.reach(5).0 >= 0);
            assert!(!is_plain || pair.is_apart() != collides);
            apart += usize::from(pair.is_apart());
        }
        assert!(apart > 5000);
    }

    #[test]
    fn listed_stretches_are_apart_exactly_when_no_store_is_shared() {
        let mut draw = numbers(2);
        for _ in 0..20_000 {
            let (width, stores) = (draw(1, 3) as usize, draw(0, 7) as u64);
            let mut stretch = |_| {
                let first = draw(0, 25);
                [first, first + draw(-1, 3)]
            };
            let rows: Vec<_> = (0..4 * width).map(&mut stretch).collect();
            let is_stored = |at: usize| stores >> (at % width) & 1 == 1;
            let meet = |i: usize, j: usize| {
                i / width != j / width && is_stored(i) && rows[i][0].max(rows[j][0]) <= rows[i][1].min(rows[j][1])
            };
            let collides = (0..rows.len()).any(|i| (0..rows.len()).any(|j| meet(i, j)));
            assert_eq!(are_apart(&rows, width, stores), !collides, "{rows:?} {width} {stores}");
        }
    }
}
