//! MT19937 (Matsumoto and Nishimura, 1998), with their seeding procedures of 2002.

use crate::seeding;
use crate::state::entropy;
use oxjit_runtime::with_widest_vectors;
use std::hint::select_unpredictable;

pub const WORDS: usize = 624;
const SHIFT: usize = 397;

pub struct Twister {
    words: [u32; WORDS],
    /// The words, tempered all at once so that vectors do the work. Those from `next` on are still to be drawn.
    outputs: [u32; WORDS],
    next: usize,
    is_seeded: bool,
    /// Normal variates are made in pairs.
    pub spare_normal: Option<f64>,
}

impl Twister {
    /// It seeds itself from the system when first drawn from.
    pub const UNSEEDED: Self =
        Self { words: [0; WORDS], outputs: [0; WORDS], next: WORDS, is_seeded: false, spare_normal: None };

    pub fn seed(&mut self, seed: u32) {
        seeding::words_for(seed, &mut self.words);
        (self.next, self.is_seeded, self.spare_normal) = (WORDS, true, None);
    }

    /// A state for one task of a threaded loop, filled by SplitMix64's finaliser (Steele, Lea and Flood, 2014) on a
    /// counter. That is many times quicker than the generator's own seeding.
    pub fn for_task(key: [u64; 2], task: u64) -> Twister {
        let mix = |x: u64| {
            let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            x ^ x >> 31
        };
        let mut state = Twister { is_seeded: true, ..Twister::UNSEEDED };
        for (counter, pair) in (task * WORDS as u64..).zip(state.words.chunks_mut(2)) {
            let word = mix(mix(key[0].wrapping_add(counter.wrapping_mul(0x9e37_79b9_7f4a_7c15))) ^ key[1]);
            pair.copy_from_slice(&[word as u32, (word >> 32) as u32]);
        }
        state
    }

    /// `key` is not empty.
    pub fn seed_by_array(&mut self, key: &[u32]) {
        seeding::expand([19_650_218], std::array::from_mut(&mut self.words));
        (self.next, self.is_seeded, self.spare_normal) = (WORDS, true, None);
        let (words, mut at) = (&mut self.words, 1);
        let mut mix = |multiplier, offset: &dyn Fn(u32) -> u32| {
            words[at] = (words[at] ^ spread(words[at - 1], multiplier)).wrapping_add(offset(at as u32));
            at += 1;
            if at == WORDS {
                (words[0], at) = (words[WORDS - 1], 1);
            }
        };
        for (position, part) in key.iter().enumerate().cycle().take(WORDS.max(key.len())) {
            mix(1_664_525, &|_| part.wrapping_add(position as u32));
        }
        (1..WORDS).for_each(|_| mix(1_566_083_941, &u32::wrapping_neg));
        self.words[0] = 1 << 31;
    }

    #[inline]
    pub fn next_u32(&mut self) -> u32 {
        if self.next >= WORDS {
            self.refill();
            self.next = 0;
        }
        self.next += 1;
        self.outputs[self.next - 1]
    }

    /// The first word that `cut` turns into no more than `most`. Looking ahead saves a branch that cannot be predicted.
    #[inline(always)]
    pub fn first_within(&mut self, most: u32, cut: impl Fn(u32) -> u32) -> u32 {
        let next = self.next;
        if next < WORDS - 2 {
            let [a, b, c] = [0, 1, 2].map(|ahead| cut(self.outputs[next + ahead]));
            let later = select_unpredictable(b <= most, (b, next + 2), (c, next + 3));
            let found;
            (found, self.next) = select_unpredictable(a <= most, (a, next + 1), later);
            if found <= most {
                return found;
            }
        }
        self.first_within_slowly(most, cut)
    }

    #[cold]
    fn first_within_slowly(&mut self, most: u32, cut: impl Fn(u32) -> u32) -> u32 {
        loop {
            let draw = cut(self.next_u32());
            if draw <= most {
                return draw;
            }
        }
    }

    /// Uniform on [0, 1), with 53 random bits.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        let [high, low] = if self.next < WORDS - 1 {
            self.next += 2;
            [self.outputs[self.next - 2], self.outputs[self.next - 1]]
        } else {
            self.pair_across_refill()
        };
        (i64::from(high >> 5) << 26 | i64::from(low >> 6)) as f64 / (1u64 << 53) as f64
    }

    /// Writes as many uniform variates as need no new words, and gives their number.
    pub fn ready_uniforms(&mut self, out: &mut [f64]) -> usize {
        let pairs = self.outputs[self.next..].as_chunks().0;
        let count = pairs.len().min(out.len());
        with_widest_vectors(
            #[inline(always)]
            || {
                for (uniform, &[high, low]) in out.iter_mut().zip(pairs) {
                    // Vectors can convert 32-bit integers on any processor. Nothing here rounds.
                    let [high, low] = [f64::from((high >> 5) as i32), f64::from((low >> 6) as i32)];
                    *uniform = (high * f64::from(1 << 26) + low) / (1u64 << 53) as f64;
                }
            },
        );
        self.next += 2 * count;
        count
    }

    #[cold]
    fn pair_across_refill(&mut self) -> [u32; 2] {
        [self.next_u32(), self.next_u32()]
    }

    #[cold]
    fn refill(&mut self) {
        if !self.is_seeded {
            self.seed_by_array(&entropy());
        }
        with_widest_vectors(
            #[inline(always)]
            || self.twist(),
        );
    }

    #[inline(always)]
    fn twist(&mut self) {
        let words = &mut self.words;
        for at in 0..WORDS - SHIFT {
            words[at] = words[at + SHIFT] ^ twisted(words[at], words[at + 1]);
        }
        for at in WORDS - SHIFT..WORDS - 1 {
            words[at] = words[at + SHIFT - WORDS] ^ twisted(words[at], words[at + 1]);
        }
        words[WORDS - 1] = words[SHIFT - 1] ^ twisted(words[WORDS - 1], words[0]);
        for (output, &word) in self.outputs.iter_mut().zip(&*words) {
            *output = tempered(word);
        }
    }
}

pub fn spread(word: u32, multiplier: u32) -> u32 {
    (word ^ (word >> 30)).wrapping_mul(multiplier)
}

fn twisted(upper: u32, lower: u32) -> u32 {
    ((upper & 0x8000_0000 | lower & 0x7fff_ffff) >> 1) ^ ((lower & 1).wrapping_neg() & 0x9908_b0df)
}

fn tempered(mut word: u32) -> u32 {
    word ^= word >> 11;
    word ^= (word << 7) & 0x9d2c_5680;
    word ^= (word << 15) & 0xefc6_0000;
    word ^ (word >> 18)
}
