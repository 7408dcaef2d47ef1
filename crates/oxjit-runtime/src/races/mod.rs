//! What a `prange` loop calls to keep its iterations from racing.

mod claims;
mod copies;
mod places;
mod stretches;

use std::cell::Cell;

symbols!(oxjit_note_race);

pub(crate) const MODULES: [fn(&str) -> Option<usize>; 5] =
    [address_of, claims::address_of, copies::address_of, places::address_of, stretches::address_of];

thread_local! {
    static RACED: Cell<Option<u32>> = const { Cell::new(None) };
}

/// The place in the source of a loop that has just run in order on this thread, because a test before it failed.
pub fn take_race() -> Option<u32> {
    RACED.take()
}

extern "C" fn oxjit_note_race(place: u64) {
    RACED.set(Some(place as u32));
}
