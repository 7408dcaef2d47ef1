//! The twister's words for an integer seed. Each depends on the one before, so the processor mostly waits, and can
//! work on several seeds for the price of one. A loop that seeds with `base + i * step` gets its next few in advance.

use crate::twister::{WORDS, spread};
use std::cell::RefCell;

const AHEAD: usize = 8;

struct Forecast {
    last_seed: u32,
    last_step: u32,
    /// Each starts with its seed. Those from `next` on have not been asked for.
    prepared: [[u32; WORDS]; AHEAD],
    next: usize,
}

thread_local! {
    static FORECAST: RefCell<Forecast> =
        const { RefCell::new(Forecast { last_seed: 0, last_step: 0, prepared: [[0; WORDS]; AHEAD], next: AHEAD }) };
}

pub fn expand<const N: usize>(mut latest: [u32; N], states: &mut [[u32; WORDS]; N]) {
    for at in 0..WORDS {
        for (state, word) in states.iter_mut().zip(&mut latest) {
            state[at] = *word;
            *word = spread(*word, 1_812_433_253).wrapping_add(at as u32 + 1);
        }
    }
}

pub fn words_for(seed: u32, words: &mut [u32; WORDS]) {
    FORECAST.with_borrow_mut(|forecast| {
        let step = seed.wrapping_sub(std::mem::replace(&mut forecast.last_seed, seed));
        let is_regular = std::mem::replace(&mut forecast.last_step, step) == step;
        if forecast.prepared.get(forecast.next).is_none_or(|state| state[0] != seed) {
            if !is_regular {
                return expand([seed], std::array::from_mut(words));
            }
            let seeds = std::array::from_fn(|ahead| seed.wrapping_add(step.wrapping_mul(ahead as u32)));
            expand(seeds, &mut forecast.prepared);
            forecast.next = 0;
        }
        *words = forecast.prepared[forecast.next];
        forecast.next += 1;
    });
}
