//! Divides a module's functions among units: smaller modules, which can be compiled at the same time.
//!
//! LLVM looks at one function at a time, so how they are divided changes no result.

use super::Emitted;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

/// Less text than this takes LLVM no longer than setting up another unit does.
const MIN_UNIT_BYTES: usize = 1500;

pub(super) struct Definition {
    pub header: String,
    /// Its place in the module's text.
    pub body: Range<usize>,
}

impl Emitted {
    /// The texts of up to `max_count` units of about equal length, the longest first.
    pub fn units(&self, max_count: usize) -> Vec<Cow<'_, str>> {
        self.units_like(self, max_count)
    }

    /// Divided as `model` is, which has the same functions.
    pub fn units_like(&self, model: &Emitted, max_count: usize) -> Vec<Cow<'_, str>> {
        let lengths: Vec<_> = model.definitions.iter().map(|definition| definition.body.len()).collect();
        let groups = balance(&lengths, max_count);
        let Some(last) = self.definitions.last().filter(|_| groups.len() > 1) else {
            return vec![Cow::Borrowed(&self.text)];
        };
        let unit = |group: &Vec<usize>| {
            let mut text = String::new();
            for (at, Definition { header, body }) in self.definitions.iter().enumerate() {
                match group.binary_search(&at) {
                    Ok(_) => text.extend(["define dso_local ", header, &self.text[body.clone()]]),
                    Err(_) => text.extend(["declare ", header, "\n"]),
                }
            }
            Cow::Owned(text + &self.text[last.body.end..])
        };
        groups.iter().map(unit).collect()
    }
}

/// Groups the positions of the lengths, each group in order and the longest group first.
fn balance(lengths: &[usize], max_count: usize) -> Vec<Vec<usize>> {
    let mut longest_first = Vec::from_iter(0..lengths.len());
    longest_first.sort_by_key(|&at| Reverse(lengths[at]));
    let total: usize = lengths.iter().sum();
    // No unit ends before the longest function does, so more than this would only wait.
    let longest = lengths.iter().copied().max().unwrap_or(0).max(1);
    let count = ((total - longest.min(total)) / MIN_UNIT_BYTES + 1).min(total.div_ceil(longest)).min(max_count);
    let mut groups = vec![(0, Vec::new()); count.max(1)];
    for at in longest_first {
        if let Some((length, members)) = groups.iter_mut().min_by_key(|group| group.0) {
            *length += lengths[at];
            members.push(at);
        }
    }
    groups.iter_mut().for_each(|group| group.1.sort_unstable());
    groups.sort_by_key(|group| Reverse(group.0));
    groups.into_iter().map(|group| group.1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_even_and_no_more_than_pay() {
        assert_eq!(balance(&[3000, 9000, 4000, 3000], 2), [vec![0, 2, 3], vec![1]]);
        assert_eq!(balance(&[3000, 9000, 4000, 3000], 1), [vec![0, 1, 2, 3]]);
        assert_eq!(balance(&[2000, 9000, 2000, 2000], 16), [vec![1], vec![0, 2, 3]]);
        assert_eq!(balance(&[9000, 100], 2), [vec![0, 1]]);
    }
}
