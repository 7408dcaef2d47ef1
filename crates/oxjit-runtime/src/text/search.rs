//! Substring search, in time that is linear in the distance to the match plus the length of the part.
//!
//! The library counts, splits and replaces by searching again from each match, so a search must not look far beyond it.

use bytemuck::cast_slice;
use memchr::memmem;

/// So many positions are tried one by one, since a separator is often nearer than `memmem` takes to set up.
const NEAR: usize = 64;
/// The fewest positions that one search of marked code points covers.
const MIN_WINDOW: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Forwards,
    Backwards,
}

impl Direction {
    fn find_map<T>(
        self,
        mut items: impl DoubleEndedIterator<Item = usize>,
        found: impl Fn(usize) -> Option<T>,
    ) -> Option<T> {
        match self {
            Self::Forwards => items.find_map(found),
            Self::Backwards => items.rev().find_map(found),
        }
    }
}

pub fn find_bytes(bytes: &[u8], part: &[u8], direction: Direction) -> Option<usize> {
    match direction {
        Direction::Forwards => memmem::find(bytes, part),
        Direction::Backwards => memmem::rfind(bytes, part),
    }
}

pub fn find(text: &[u32], part: &[u32], direction: Direction) -> Option<usize> {
    let positions = text.len().checked_sub(part.len())? + 1;
    let near = match direction {
        Direction::Forwards => 0..positions.min(NEAR),
        Direction::Backwards => positions.saturating_sub(NEAR)..positions,
    };
    let nearby = direction.find_map(near, |at| part.iter().zip(&text[at..]).all(|(a, b)| a == b).then_some(at));
    if nearby.is_some() || positions <= NEAR {
        return nearby;
    }
    let offset = find_bytes(cast_slice(text), cast_slice(part), direction)?;
    if offset % size_of::<u32>() == 0 { Some(offset / size_of::<u32>()) } else { find_marked(text, part, direction) }
}

/// For text whose bytes match across code points. Searching on after each such match would take quadratic time.
#[cold]
fn find_marked(text: &[u32], part: &[u32], direction: Direction) -> Option<usize> {
    let window = part.len().max(MIN_WINDOW);
    let marked_part = marked(part);
    direction.find_map((0..text.len() - part.len() + 1).step_by(window), |start| {
        let end = text.len().min(start + window + part.len() - 1);
        let offset = find_bytes(marked(&text[start..end]).as_flattened(), marked_part.as_flattened(), direction)?;
        Some(start + offset / 3)
    })
}

/// Each code point's 21 bits in three bytes. Only the first has its top bit set, so a match starts at a code point.
fn marked(points: &[u32]) -> Vec<[u8; 3]> {
    points.iter().map(|&point| [(point >> 14) as u8 | 0x80, (point >> 7) as u8 & 0x7f, point as u8 & 0x7f]).collect()
}
