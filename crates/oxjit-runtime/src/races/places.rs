//! Whether the arrays and objects that a loop uses are separate memory.

use crate::{List, Object};
use smallvec::SmallVec;

symbols!(oxjit_places_are_separate);

/// An array, or an object as one byte. Axes of one element are left out.
#[derive(Clone, Debug, PartialEq)]
struct Memory {
    start: i128,
    itemsize: i128,
    /// Extents and byte strides.
    axes: SmallVec<[(i128, i128); 4]>,
    /// A bit for each axis that was left out.
    single_axes: u64,
}

struct Place {
    apart_from: u64,
    distinct_from: u64,
    /// An empty array has none.
    members: SmallVec<[Memory; 1]>,
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

impl Memory {
    /// `field` gives the data's address, then the extents, then the strides.
    fn array(ndim: usize, itemsize: i64, field: impl Fn(usize) -> i64) -> Option<Memory> {
        let mut memory =
            Memory { start: field(0).into(), itemsize: itemsize.into(), axes: SmallVec::new(), single_axes: 0 };
        for axis in 0..ndim {
            match field(1 + axis) {
                ..=0 => return None,
                1 => memory.single_axes |= 1 << (axis % 64),
                extent => memory.axes.push((extent.into(), field(1 + ndim + axis).into())),
            }
        }
        Some(memory)
    }

    fn object(address: i64) -> Option<Memory> {
        (address != 0).then(|| Memory { start: address.into(), itemsize: 1, axes: SmallVec::new(), single_axes: 0 })
    }

    /// The bytes from the first up to the second, going along only these axes.
    fn span_along(&self, is_included: impl Fn(i128) -> bool) -> (i128, i128) {
        let reaches = self.axes.iter().filter(|axis| is_included(axis.1)).map(|(extent, stride)| (extent - 1) * stride);
        reaches.fold((self.start, self.start + self.itemsize), |span, reach| {
            (span.0 + reach.min(0), span.1 + reach.max(0))
        })
    }

    fn span(&self) -> (i128, i128) {
        self.span_along(|_| true)
    }

    /// Whether each axis steps over all the shorter ones, so that no two elements share a byte.
    fn is_one_to_one(&self) -> bool {
        let mut axes = self.axes.clone();
        axes.sort_unstable_by_key(|axis| axis.1.abs());
        let step = |size: i128, (extent, stride): (i128, i128)| {
            (stride.abs() >= size).then(|| size + (extent - 1) * stride.abs())
        };
        axes.into_iter().try_fold(self.itemsize, step).is_some()
    }

    /// Columns or fields of one array overlap in their spans, but not modulo the length of a row.
    fn is_apart_from(&self, other: &Memory) -> bool {
        let (span, other_span) = (self.span(), other.span());
        if span.1 <= other_span.0 || other_span.1 <= span.0 {
            return true;
        }
        let strides = || self.axes.iter().chain(&other.axes).map(|axis| axis.1.abs());
        strides().chain([strides().fold(0, gcd)]).filter(|&period| period > 0).any(|period| {
            let [one, other] = [self, other].map(|memory| memory.span_along(|stride| stride % period != 0));
            let ahead = (other.0 - one.0).rem_euclid(period);
            ahead >= one.1 - one.0 && ahead + other.1 - other.0 <= period
        })
    }
}

/// Comparing more pairs whose spans overlap would take too long, and they are then taken to meet.
const MAX_OPEN: usize = 64;

/// Whether no member of one list overlaps a member of the other. With no other, whether none overlaps another.
fn are_apart(one: &[Memory], other: Option<&[Memory]>) -> bool {
    match (one, other) {
        ([], _) | ([_], None) => return true,
        ([one], Some(others)) => return others.iter().all(|other| one.is_apart_from(other)),
        (ones, Some([other])) => return ones.iter().all(|one| one.is_apart_from(other)),
        _ => {}
    }
    let firsts = one.iter().map(|memory| (memory.span(), memory, false));
    let mut all: Vec<_> =
        firsts.chain(other.into_iter().flatten().map(|memory| (memory.span(), memory, true))).collect();
    all.sort_unstable_by_key(|each| each.0.0);
    let mut open: Vec<(i128, &Memory, bool)> = Vec::new();
    all.into_iter().all(|(span, memory, side)| {
        open.retain(|earlier| earlier.0 > span.0);
        let is_clear =
            open.iter().all(|earlier| (other.is_some() && earlier.2 == side) || earlier.1.is_apart_from(memory));
        if !(other.is_some() && open.last().is_some_and(|last| last.2 == side && last.1 == memory)) {
            open.push((span.1, memory, side));
        }
        is_clear && open.len() <= MAX_OPEN
    })
}

/// Visits what lies at the end of a path from a list: the words of an item from that one on.
///
/// # Safety
/// `object` must be null or a list that nothing changes meanwhile, as must each reference that the path goes through.
unsafe fn follow(object: i64, path: &[i64], visit: &mut impl FnMut(&[u64])) {
    let (Some((&step, rest)), true) = (path.split_first(), object != 0 && object & 1 == 0) else { return };
    // SAFETY: the caller vouches for the list.
    let list = unsafe { &*Object::data(std::ptr::with_exposed_provenance_mut(object as usize)).cast::<List>() };
    // SAFETY: a list has this many words.
    let words = unsafe { std::slice::from_raw_parts(list.items, list.length * list.words) };
    let (first, count) =
        if step < 0 { (!step as usize / 8 % list.words.max(1), list.length) } else { (step as usize / 8, 1) };
    for at in (0..count).map(|item| first + item * list.words).filter(|&at| at < words.len()) {
        if rest.is_empty() {
            visit(&words[at..]);
        } else if list.is_reference(at) {
            // SAFETY: the caller vouches for the path.
            unsafe { follow(words[at] as i64, rest, visit) };
        }
    }
}

/// # Safety
/// `words` must point to the description of a place, and is moved past it.
unsafe fn read_place(words: &mut *const i64) -> Place {
    let mut take = |count: usize| {
        // SAFETY: the caller vouches for the words.
        unsafe { std::slice::from_raw_parts(std::mem::replace(words, words.add(count)), count) }
    };
    let (header, mut members) = (take(3), SmallVec::new());
    let (ndim, steps, itemsize) = (header[2] as u8 as usize, (header[2] >> 8) as u8 as usize, header[2] >> 16);
    if steps == 0 && itemsize != 0 {
        let fields = take(1 + 2 * ndim);
        members.extend(Memory::array(ndim, itemsize, |field| fields[field]));
    } else if steps == 0 {
        members.extend(Memory::object(take(1)[0]));
    } else {
        let (root, path) = (take(1)[0], take(steps));
        let leaf = take(if itemsize == 0 { 0 } else { 2 });
        let mut visit = |item: &[u64]| {
            let word = |bytes: i64| item.get(bytes as usize / 8).map_or(0, |&word| word as i64);
            members.extend(match *leaf {
                [data, spacing] => Memory::array(ndim, itemsize, |field| word(data + field as i64 * spacing))
                    .filter(|array| array.start != 0),
                _ => Memory::object(word(0)),
            });
        };
        // SAFETY: the compiler found the path in code that follows it.
        unsafe { follow(root, path, &mut visit) };
    }
    Place { apart_from: header[0] as u64, distinct_from: header[1] as u64, members }
}

/// Each place is described by these words.
///
/// 1. A bit for each place that it must not overlap. Its own bit means that it must not overlap itself.
/// 2. A bit for each of those that it must not even be the very same as.
/// 3. Its rank, plus 2^8 times the steps in its path, plus 2^16 times its itemsize, which is 0 for an object.
/// 4. For an array with no path, its data, extents and strides. Otherwise an object.
/// 5. For each step from that object, the byte offset of a member, or the complement of one within every item.
/// 6. For an array at the end of a path, the distance from its owner to its data, and that between its other fields.
///
/// # Safety
/// The words must describe `count` places, which no other thread is changing.
unsafe extern "C" fn oxjit_places_are_separate(mut words: *const i64, count: usize) -> i64 {
    // SAFETY: the caller vouches for the words.
    let places: SmallVec<[Place; 4]> = (0..count).map(|_| unsafe { read_place(&mut words) }).collect();
    let is_separate = |(at, place): (usize, &Place)| {
        places.iter().enumerate().filter(|other| place.apart_from >> other.0 & 1 == 1).all(|(other_at, other)| {
            if other_at == at {
                return place.members.iter().all(Memory::is_one_to_one) && are_apart(&place.members, None);
            }
            are_apart(&place.members, Some(&other.members))
                || (place.distinct_from >> other_at & 1 == 0 && place.members == other.members)
        })
    };
    places.iter().enumerate().all(is_separate).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(memory: &Memory) -> Vec<i128> {
        let mut starts = vec![memory.start];
        for &(extent, stride) in &memory.axes {
            starts = starts.iter().flat_map(|start| (0..extent).map(move |at| start + at * stride)).collect();
        }
        starts.into_iter().flat_map(|start| start..start + memory.itemsize).collect()
    }

    fn array(start: i64, itemsize: i64, shape: [i64; 2], strides: [i64; 2]) -> Memory {
        Memory::array(2, itemsize, |field| [start, shape[0], shape[1], strides[0], strides[1]][field]).unwrap()
    }

    #[test]
    fn arrays_that_share_a_byte_are_never_apart() {
        let mut state = 3u64;
        let mut draw = |least: i64, greatest: i64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            least + (state >> 33) as i64 % (greatest - least + 1)
        };
        for _ in 0..20_000 {
            let all = [0; 3]
                .map(|_| array(draw(100, 130), draw(1, 3), [draw(1, 3), draw(1, 3)], [8 * draw(-2, 2), draw(-5, 5)]));
            let meet = |one: &Memory, other: &Memory| bytes(one).iter().any(|byte| bytes(other).contains(byte));
            let [first, second, third] = &all;
            assert!(!(first.is_apart_from(second) && meet(first, second)), "{all:?}");
            assert!(!(are_apart(&all, None) && (meet(first, second) || meet(first, third) || meet(second, third))));
            assert!(
                !(are_apart(&all[..2], Some(&[third.clone(), third.clone()]))
                    && (meet(first, third) || meet(second, third)))
            );
            let mut own = bytes(first);
            own.sort_unstable();
            assert!(!(first.is_one_to_one() && own.windows(2).any(|pair| pair[0] == pair[1])), "{first:?}");
        }
    }

    #[test]
    fn columns_and_alternate_elements_are_apart() {
        assert!(array(0, 8, [50, 3], [48, 8]).is_apart_from(&array(24, 8, [50, 3], [48, 8])));
        assert!(array(0, 8, [1, 50], [0, 16]).is_apart_from(&array(8, 8, [1, 50], [0, 16])));
    }
}
