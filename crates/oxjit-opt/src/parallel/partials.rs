//! Reductions that are done in parts, by threads or by a GPU. Each part leaves a row with a word for each reduction.

use crate::analysis::Reduction;
use oxjit_ir::*;

/// What each part starts from. `inits` give the types.
pub fn identities(b: &mut Builder, combiners: &[Binary], inits: &[Value]) -> Values {
    combiners.iter().zip(inits).map(|(&combiner, &init)| Reduction::identity(combiner, b, init)).collect()
}

pub fn row_bytes(combiners: &[Binary]) -> i64 {
    8 * combiners.len() as i64
}

fn offset(b: &mut Builder, row: Value, words: usize, word: usize) -> Value {
    let first = b.binary_int(Binary::Mul, row, 8 * words as i64);
    b.binary_int(Binary::Add, first, 8 * word as i64)
}

pub fn write_row(b: &mut Builder, rows: Value, row: Value, values: &[Value]) {
    for (word, &value) in values.iter().enumerate() {
        let offset = offset(b, row, values.len(), word);
        b.write(rows, offset, value);
    }
}

/// Combines `starts` with the first `count` rows, in order.
pub fn combine_rows(b: &mut Builder, combiners: &[Binary], rows: Value, count: Value, starts: &[Value]) -> Values {
    b.repeat(Schedule::Tail, &[count], starts, |b, row, totals| {
        let combine = |(word, (&combiner, &total)): (usize, (&Binary, &Value))| {
            let offset = offset(b, row[0], starts.len(), word);
            let partial = b.read(rows, offset, b.ty(total));
            b.binary(combiner, total, partial)
        };
        combiners.iter().zip(totals).enumerate().map(combine).collect()
    })
}
