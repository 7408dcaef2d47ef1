//! A run of words that lives on the stack unless it is very long.
//!
//! `SmallVec` does the same, but making, moving and extending one was a third of the cost of a call.

use std::mem::MaybeUninit;

const INLINE: usize = 48;

pub struct Words {
    len: usize,
    inline: [MaybeUninit<u64>; INLINE],
    /// All the words, once there are more than `INLINE`.
    spilled: Vec<u64>,
}

impl Default for Words {
    #[inline(always)]
    fn default() -> Words {
        Words { len: 0, inline: [const { MaybeUninit::uninit() }; INLINE], spilled: Vec::new() }
    }
}

impl Words {
    #[inline(always)]
    pub fn push(&mut self, word: u64) {
        match self.inline.get_mut(self.len) {
            Some(slot) => _ = slot.write(word),
            None => self.spill(word),
        }
        self.len += 1;
    }

    #[cold]
    fn spill(&mut self, word: u64) {
        if self.len == INLINE {
            self.spilled = self.to_vec();
        }
        self.spilled.push(word);
    }

    #[inline(always)]
    pub fn extend(&mut self, words: impl IntoIterator<Item = u64>) {
        words.into_iter().for_each(|word| self.push(word));
    }

    pub fn truncate(&mut self, len: usize) {
        if self.len > INLINE && len <= INLINE {
            self.inline.iter_mut().zip(&self.spilled[..len]).for_each(|(slot, &word)| _ = slot.write(word));
        }
        self.spilled.truncate(len);
        self.len = len;
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }
}

impl std::ops::Deref for Words {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        // SAFETY: the first `len` inline words have been written.
        self.inline.get(..self.len).map_or(&self.spilled, |words| unsafe { words.assume_init_ref() })
    }
}

impl std::ops::DerefMut for Words {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u64] {
        // SAFETY: as in `deref`.
        self.inline.get_mut(..self.len).map_or(&mut self.spilled, |words| unsafe { words.assume_init_mut() })
    }
}
