//! Gives each iteration of a kernel its own stream of random numbers, which needs no state but a count.
//!
//! ```text
//! for.threads (%i < %n) {                            extern "oxjit_draw_stream_key" %key
//!   %x = extern "oxjit_numpy_standard_uniform"  =>   for.threads (%i < %n) {
//! }                                                    %x = 53 bits of philox(%key, %i, the draws so far)
//! ```
//!
//! The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The host draws a key from its own state for each
//! launch, so a seed fixes the numbers on every GPU, and no two launches repeat them.
//!
//! Left out: every routine but those for uniform floats and integers, from which the library makes the rest.

use super::EachKernel;
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use oxjit_ir::*;

const MULTIPLIERS: [i64; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [i64; 2] = [0x9E37_79B9, 0xBB67_AE85];
const ROUNDS: usize = 10;
/// Two words for NumPy's state, and two for Python's.
const KEY_WORDS: i64 = 4;

/// Whose key it takes, and whether it gives an integer up to its operand rather than a float below 1.
fn as_draw(op: &Op) -> Option<(usize, bool)> {
    let known = [
        (&routines::NUMPY_STANDARD_UNIFORM, (0, false)),
        (&routines::NUMPY_INTERVAL, (0, true)),
        (&routines::PYTHON_RANDOM, (1, false)),
        (&routines::PYTHON_INTERVAL, (1, true)),
    ];
    known.into_iter().find(|row| op.calls(row.0)).map(|row| row.1)
}

pub fn count_draws(func: &Func) -> Option<Func> {
    func.any_op(func.body, |op| as_draw(op).is_some()).then(|| rebuild(func, &mut EachKernel(give_streams)))
}

fn give_streams(b: &mut Builder, copier: &mut Copier, kernel: &Op) -> bool {
    if !copier.source.any_op(kernel.body(), |op| as_draw(op).is_some()) {
        return false;
    }
    let drawn = b.value(OpKind::Stack(8 * KEY_WORDS as u32), &[], Ty::PTR);
    b.call(&routines::DRAW_STREAM_KEY, &[drawn]);
    let offsets: Values = (0..KEY_WORDS).map(|word| b.int(8 * word)).collect();
    let keys: Values = offsets.iter().map(|&offset| b.read(drawn, offset, Ty::I64)).collect();
    let extents = copier.get_all(b, kernel.extents());
    let inits = copier.get_all(b, kernel.inits());
    let results = b.repeat(Schedule::Threads, &extents, &inits, |b, index, carried| {
        let zero = b.int(0);
        let mut stream = Stream { keys, iteration: b.ravel(index, &extents), count: b.spill(&[zero]) };
        copier.iteration(b, &mut stream, kernel, index, carried)
    });
    copier.bind(&kernel.results, &results);
    true
}

struct Stream {
    keys: Values,
    iteration: Value,
    /// The address of the number of draws so far.
    count: Value,
}

fn halves(b: &mut Builder, word: Value) -> [Value; 2] {
    let high = b.binary_int(Binary::LShr, word, 32);
    [word, high].map(|half| b.resize(half, Lane::I32, false))
}

impl Stream {
    fn next_word(&self, b: &mut Builder, whose: usize) -> Value {
        let zero = b.int(0);
        let count = b.read(self.count, zero, Ty::I64);
        let following = b.binary_int(Binary::Add, count, 1);
        b.write(self.count, zero, following);
        let position = b.add(count, self.keys[2 * whose + 1]);
        let mut key = halves(b, self.keys[2 * whose]);
        let mut state = [halves(b, self.iteration), halves(b, position)];
        for _ in 0..ROUNDS {
            let products = [0, 1].map(|side| {
                let wide = b.resize(state[side][0], Lane::I64, false);
                let product = b.binary_int(Binary::Mul, wide, MULTIPLIERS[side]);
                halves(b, product)
            });
            state = [0, 1].map(|side| {
                let [low, high] = products[1 - side];
                let mixed = b.binary(Binary::Xor, high, state[side][1]);
                [b.binary(Binary::Xor, mixed, key[side]), low]
            });
            key = [0, 1].map(|side| b.binary_int(Binary::Add, key[side], KEY_STEPS[side]));
        }
        let [low, high] = state[0].map(|half| b.resize(half, Lane::I64, false));
        let high = b.binary_int(Binary::Shl, high, 32);
        b.or(high, low)
    }

    /// Draws as many bits as `most` has, until they are no more than it.
    fn up_to(&self, b: &mut Builder, whose: usize, most: Value) -> Value {
        let some = b.binary_int(Binary::Or, most, 1);
        let spare = b.unary(Unary::LeadingZeros, some);
        let done = b.open_scope();
        let (again, ..) = b.open_loop(&[], &[]);
        let word = self.next_word(b, whose);
        let candidate = b.binary(Binary::LShr, word, spare);
        let fits = b.compare(Compare::ULe, candidate, most);
        b.jump_if(fits, done, &[candidate]);
        b.jump(again, &[]);
        b.close_loop(&[]);
        b.close_scope().map_or(most, |drawn| drawn[0])
    }
}

impl Rewrite for Stream {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let Some((whose, is_integer)) = as_draw(op) else { return false };
        let drawn = if is_integer {
            let most = copier.get(b, op.operand());
            self.up_to(b, whose, most)
        } else {
            let word = self.next_word(b, whose);
            let bits = b.binary_int(Binary::LShr, word, 11);
            let whole = b.cast(Cast::SignedToFloat, bits, Lane::F64);
            let scale = b.float(Ty::F64, 2f64.powi(-53));
            b.binary(Binary::FMul, whole, scale)
        };
        copier.bind(&op.results, &[drawn]);
        true
    }
}
