//! The threads of one block of a kernel that runs on the CPU: who may go on from where they meet, and with what.

use std::ffi::{c_char, c_int};

symbols!(oxjit_schedule, oxjit_poison, oxjit_print_format);

const WARP: usize = 32;
/// The state of a thread that waits at the first collective. An ended thread's is 0, and a released one's is negative.
const FIRST_COLLECTIVE: i32 = 2;

/// The compiler's kinds of collective, in its order.
#[repr(u64)]
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[expect(dead_code, reason = "compiled code makes them")]
enum Collective {
    Barrier,
    BarrierCount,
    Warp,
    Ballot,
    Shuffle,
    Match,
    Active,
}

struct Block<'a> {
    states: &'a mut [i32],
    /// The operands of each thread's collective, and its result.
    operands: [&'a [u64]; 3],
    results: &'a mut [u64],
    kinds: *const Collective,
}

/// Gives a collective whose released threads are to run, or 0 if all have ended. If none can go on, it gives a
/// collective negated, and puts a thread that is missing there at the start of `exchange`.
///
/// # Safety
/// `states` must have an element for each thread and `exchange` four, and `kinds` one for each collective.
unsafe extern "C" fn oxjit_schedule(
    states: *mut i32,
    exchange: *mut u64,
    threads: usize,
    kinds: *const Collective,
) -> i64 {
    // SAFETY: the caller vouches for the arrays, and these parts of them are disjoint.
    let mut block = unsafe {
        Block {
            states: std::slice::from_raw_parts_mut(states, threads),
            operands: [0, 1, 2].map(|which| std::slice::from_raw_parts(exchange.add(which * threads), threads)),
            results: std::slice::from_raw_parts_mut(exchange.add(3 * threads), threads),
            kinds,
        }
    };
    block.next().map(i64::from).unwrap_or_else(|(collective, absent)| {
        // SAFETY: a block has a thread, and `block` is no longer used.
        unsafe { exchange.write(absent as u64) };
        (-collective).into()
    })
}

impl Block<'_> {
    fn kind(&self, state: i32) -> Collective {
        // SAFETY: a waiting thread's state names a collective, and each has its kind.
        unsafe { *self.kinds.add((state - FIRST_COLLECTIVE) as usize) }
    }

    fn next(&mut self) -> Result<i32, (i32, usize)> {
        let (least, latest) =
            self.states.iter().fold((0, 0), |(least, most), &state| (state.min(least), state.max(most)));
        if least < 0 || latest == 0 {
            return Ok(-least);
        }
        let all_there = self.states.iter().fold(true, |all, &state| all & (state == latest || state == 0));
        if all_there && self.kind(latest) <= Collective::BarrierCount {
            if self.kind(latest) == Collective::BarrierCount {
                let flags = self.states.iter().zip(self.operands[0]);
                self.results.fill(flags.filter(|&(&state, &flag)| state != 0 && flag != 0).count() as u64);
            }
            self.states.iter_mut().for_each(|state| *state = -*state);
            return Ok(latest);
        }
        (0..self.states.len()).step_by(WARP).for_each(|first| self.release_lanes(first));
        self.states.iter().find(|&&state| state < 0).map(|state| -state).ok_or_else(|| self.stuck())
    }

    /// The first collective that is waited at, and a live thread that is elsewhere.
    fn stuck(&self) -> (i32, usize) {
        let collective = self.states.iter().copied().filter(|&state| state > 0).min().unwrap_or(FIRST_COLLECTIVE);
        (collective, self.states.iter().position(|&state| state != 0 && state != collective).unwrap_or(0))
    }

    /// Completes the collectives of one warp at which all the live lanes of the mask have arrived.
    fn release_lanes(&mut self, first: usize) {
        let count = WARP.min(self.states.len() - first);
        let [masks, values, sources] = self.operands.map(|operand| &operand[first..first + count]);
        let lanes =
            |test: &dyn Fn(usize) -> bool| (0..count).fold(0u32, |set, lane| set | u32::from(test(lane)) << lane);
        let live = lanes(&|lane| self.states[first + lane] != 0);
        let mut waiting =
            lanes(&|lane| self.states[first + lane] > 0 && self.kind(self.states[first + lane]) >= Collective::Warp);
        while waiting != 0 {
            let (leader, states) = (waiting.trailing_zeros() as usize, &self.states[first..]);
            let kind = self.kind(states[leader]);
            let group = waiting
                & lanes(&|lane| match kind {
                    Collective::Active => states[lane] == states[leader],
                    _ => {
                        states[lane] > 0
                            && self.kind(states[lane]) == kind
                            && masks[lane] as u32 == masks[leader] as u32
                    }
                });
            waiting &= !group;
            if kind != Collective::Active && masks[leader] as u32 & live & !group != 0 {
                continue;
            }
            let ballot = group & lanes(&|lane| values[lane] != 0);
            for lane in (0..count).filter(|lane| group >> lane & 1 == 1) {
                self.results[first + lane] = match kind {
                    Collective::Ballot => ballot.into(),
                    Collective::Shuffle => {
                        *values.get(sources[lane] as usize % WARP).unwrap_or(&values[lane]) & 0xffff_ffff
                    }
                    Collective::Match => (group & lanes(&|other| values[other] == values[lane])).into(),
                    _ => group.into(),
                };
                self.states[first + lane] *= -1;
            }
        }
    }
}

/// Shared memory starts undefined. As a float this pattern is NaN, so that a read of it shows.
///
/// # Safety
/// The memory must have this many bytes.
unsafe extern "C" fn oxjit_poison(memory: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for the memory.
    unsafe { memory.write_bytes(0xff, bytes) }
}

/// A kernel's `print`, which goes to the process's standard output as a GPU's does.
///
/// # Safety
/// The format must be a C string whose conversions are `%%`, `%lld`, `%llu` and `%f`, with a value for each.
unsafe extern "C" fn oxjit_print_format(format: *const c_char, mut values: *const u64) {
    // SAFETY: the caller vouches for the format.
    let format = unsafe { std::ffi::CStr::from_ptr(format) }.to_string_lossy();
    // SAFETY: the caller vouches for the values.
    let mut next = || unsafe {
        let value = values.read();
        values = values.add(1);
        value
    };
    let (mut line, mut rest) = (String::new(), &*format);
    while let Some((text, after)) = rest.split_once('%') {
        let (converted, length) = match after.as_bytes() {
            [b'l', b'l', b'd', ..] => ((next() as i64).to_string(), 3),
            [b'l', b'l', b'u', ..] => (next().to_string(), 3),
            [b'f', ..] => (format!("{:.6}", f64::from_bits(next())).to_lowercase(), 1),
            _ => ("%".to_owned(), after.len().min(1)),
        };
        (line, rest) = (line + text + &converted, &after[length..]);
    }
    line += rest;
    const STANDARD_OUTPUT: c_int = 1;
    // SAFETY: the line has this many bytes. One write keeps the lines of different threads whole.
    unsafe { libc::write(STANDARD_OUTPUT, line.as_ptr().cast(), line.len()) };
}
