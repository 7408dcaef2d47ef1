//! Whole arrays of the commonest variates of `np.random`. They draw exactly the words that single draws would.

use crate::state::{Stream, with_state};
use crate::twister::Twister;
use oxjit_runtime::ArrayFields;

oxjit_runtime::symbols!(
    oxjit_numpy_fill_standard_uniform,
    oxjit_numpy_fill_standard_normal,
    oxjit_numpy_fill_standard_exponential,
);

/// Pairs of normal variates that are tried at once.
const PAIRS: usize = 64;
/// For fewer variates than this, a batch costs more to set up than it saves.
const FEW: usize = 16;

/// # Safety
/// `out` must be a new float64 vector.
unsafe extern "C" fn oxjit_numpy_fill_standard_uniform(out: *const ArrayFields) {
    // SAFETY: the caller vouches for the vector.
    with_state(Stream::NumPy, |state| fill_uniform(state, unsafe { ArrayFields::elements(out) }));
}

/// # Safety
/// As above.
unsafe extern "C" fn oxjit_numpy_fill_standard_normal(out: *const ArrayFields) {
    // SAFETY: the caller vouches for the vector.
    with_state(Stream::NumPy, |state| fill_normal(state, unsafe { ArrayFields::elements(out) }));
}

/// # Safety
/// As above.
unsafe extern "C" fn oxjit_numpy_fill_standard_exponential(out: *const ArrayFields) {
    // SAFETY: the caller vouches for the vector.
    let out = unsafe { ArrayFields::elements(out) };
    with_state(Stream::NumPy, |state| fill_uniform(state, out));
    out.iter_mut().for_each(|element| *element = -(1.0 - *element).ln());
}

fn fill_uniform(state: &mut Twister, mut out: &mut [f64]) {
    while out.len() >= FEW {
        // This one makes new words if there are none, and takes the pair that straddles two sets of them.
        out[0] = state.uniform();
        let filled = 1 + state.ready_uniforms(&mut out[1..]);
        out = &mut out[filled..];
    }
    out.fill_with(|| state.uniform());
}

/// The polar method, with its rejections in a loop that does not branch and its logarithms in one that does not wait.
fn fill_normal(state: &mut Twister, mut out: &mut [f64]) {
    if let Some(first) = out.split_off_first_mut() {
        *first = state.normal();
    }
    if state.spare_normal.is_some()
        && let Some(second) = out.split_off_first_mut()
    {
        *second = state.normal();
    }
    while out.len() >= FEW {
        let (pairs, mut uniforms, mut kept) = (out.as_chunks_mut::<2>().0, [[0.0; 2]; PAIRS], 0);
        let tried = &mut uniforms[..pairs.len().min(PAIRS)];
        fill_uniform(state, tried.as_flattened_mut());
        for point in tried {
            let [x, y] = point.map(|uniform| 2.0 * uniform - 1.0);
            let square = x * x + y * y;
            pairs[kept] = [y, x];
            kept += usize::from((square < 1.0) & (square != 0.0));
        }
        let mut logarithms = [0.0; PAIRS];
        for (logarithm, [y, x]) in logarithms.iter_mut().zip(&pairs[..kept]) {
            *logarithm = (x * x + y * y).ln();
        }
        for (logarithm, [y, x]) in logarithms.iter().zip(&mut pairs[..kept]) {
            let scale = (-2.0 * logarithm / (*x * *x + *y * *y)).sqrt();
            (*y, *x) = (scale * *y, scale * *x);
        }
        out = &mut out[2 * kept..];
    }
    out.fill_with(|| state.normal());
}
