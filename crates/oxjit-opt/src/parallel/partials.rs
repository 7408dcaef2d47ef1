//! Reductions that are done in parts, by threads or by a GPU. Each part leaves a row with a word for each reduction.

use crate::analysis::{Given, Ranges, Reduction, Selection, reduction, selections};
use oxjit_ir::*;

/// A value that a position which has been noted never has.
const NOT_NOTED: i64 = i64::MIN;

/// How the results of consecutive stretches of a loop give the whole loop's.
pub struct Combination {
    /// For each carried value. None for a member of a selection.
    combiners: Vec<Option<Binary>>,
    /// Where ties go to the last, each with the position that shows whether a stretch has noted anything.
    selections: Vec<(Selection, Option<usize>)>,
}

impl Combination {
    /// Fails with a carried value that a stretch could not do without.
    pub fn of(func: &Func, op: &Op) -> Result<Combination, Value> {
        let carried = func.carried(op);
        let combiner = |(at, &param): (usize, &Value)| reduction(func, op.body(), at, param).map(|found| found.op);
        let combiners: Vec<_> = carried.iter().enumerate().map(combiner).collect();
        let others: Vec<_> = (0..carried.len()).filter(|&at| combiners[at].is_none()).collect();
        let Some(&first) = others.first() else { return Ok(Combination { combiners, selections: Vec::new() }) };
        let is_number = |&at: &usize| matches!(func.ty(carried[at]), Ty::Scalar(lane) if !lane.is_pointer());
        let with_witness = |selection: Selection| {
            let needs_witness = selection.contest.takes_ties();
            let witness = if needs_witness { Some(witness(func, &selection)?) } else { None };
            Some((selection, witness))
        };
        let found = if others.iter().all(is_number) { selections(func, op, others) } else { None };
        let selections = found.and_then(|found| found.into_iter().map(with_witness).collect()).ok_or(carried[first])?;
        Ok(Combination { combiners, selections })
    }

    /// What each stretch starts from.
    pub fn starts(&self, b: &mut Builder, inits: &[Value]) -> Values {
        let start =
            |(combiner, &init): (&Option<Binary>, &Value)| combiner.map_or(init, |op| Reduction::identity(op, b, init));
        let mut starts: Values = self.combiners.iter().zip(inits).map(start).collect();
        self.selections.iter().filter_map(|each| each.1).for_each(|witness| starts[witness] = b.int(NOT_NOTED));
        starts
    }

    /// The results of some stretches, followed by those of the next.
    pub fn combine(&self, b: &mut Builder, totals: &[Value], partials: &[Value]) -> Values {
        let mut combined = Values::from(totals);
        for (at, combiner) in self.combiners.iter().enumerate() {
            combined[at] = combiner.map_or(totals[at], |op| b.binary(op, totals[at], partials[at]));
        }
        for (selection, witness) in &self.selections {
            let mut wins = selection.contest.wins(b, partials[selection.leader], totals[selection.leader]);
            if let &Some(witness) = witness {
                let has_noted = b.compare_int(Compare::Ne, partials[witness], NOT_NOTED);
                wins = b.and(wins, has_noted);
            }
            for &at in selection.payload.iter().chain([&selection.leader]) {
                combined[at] = b.select(wins, partials[at], totals[at]);
            }
        }
        combined
    }
}

/// A member of the payload that is never noted as [`NOT_NOTED`].
fn witness(func: &Func, selection: &Selection) -> Option<usize> {
    let ranges = Ranges::of(func);
    let nothing = Given::default();
    let is_ordinary =
        |&value: &Value| func.ty(value) == Ty::I64 && ranges.anywhere(&nothing).interval(value).0 > NOT_NOTED.into();
    selection.noted.iter().position(|noted| noted.iter().all(is_ordinary)).map(|at| selection.payload[at])
}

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

pub fn read_row(b: &mut Builder, rows: Value, row: Value, like: &[Value]) -> Values {
    let like_count = like.len();
    let read = |(word, &like): (usize, &Value)| {
        let offset = offset(b, row, like_count, word);
        b.read(rows, offset, b.ty(like))
    };
    like.iter().enumerate().map(read).collect()
}

/// Combines `starts` with the first `count` rows, in order.
pub fn combine_rows(b: &mut Builder, combiners: &[Binary], rows: Value, count: Value, starts: &[Value]) -> Values {
    b.repeat(Schedule::Epilogue, &[count], starts, |b, row, totals| {
        let partials = read_row(b, rows, row[0], totals);
        combiners
            .iter()
            .zip(totals)
            .zip(partials)
            .map(|((&op, &total), partial)| b.binary(op, total, partial))
            .collect()
    })
}
