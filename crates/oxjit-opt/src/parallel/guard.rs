//! The tests that a `prange` makes at run time: before the loop, and as it reaches memory that those could not follow.

use super::race::subject;
use super::verdict::{Separation, Verdict};
use crate::analysis::overlap::{array_span, spans_meet};
use crate::analysis::{Access, Assumption, Iteration, Leaf, MODEST, Step};
use crate::rewrite::copy::Copier;
use oxjit_ir::*;

/// Whether the iterations are independent, in this call.
pub fn guard(b: &mut Builder, copier: &Copier, iteration: &Iteration, verdict: &Verdict, on_device: bool) -> Value {
    let mut conditions: Vec<_> = verdict.assumptions.iter().map(|each| holds(b, copier, iteration, each)).collect();
    if !verdict.separations.is_empty() {
        conditions.push(are_separate(b, copier, &verdict.separations));
    }
    conditions.extend(verdict.inspections.iter().map(|inspection| inspection.test(b, copier, iteration, on_device)));
    let passes = conditions.into_iter().fold(b.bool(true), |all, condition| b.and(all, condition));
    if b.func.as_bool(passes) != Some(true) {
        report_failure(b, copier, iteration, verdict, passes);
    }
    passes
}

/// Leaves a note for the host, which warns after the call.
fn report_failure(b: &mut Builder, copier: &Copier, iteration: &Iteration, verdict: &Verdict, passes: Value) {
    let mut names: Vec<_> = verdict.tested.iter().map(|write| subject(copier.source, write)).collect();
    names.sort_unstable();
    names.dedup();
    let text = format!("its iterations may share elements of {} that they store to", names.join(" or "));
    b.remark(RemarkKind::RaceTested, text);
    let count = copier.get(b, iteration.op.count());
    let one = b.int(1);
    let are_several = b.compare(Compare::SLt, one, count);
    let fails = b.not(passes);
    let matters = b.and(are_several, fails);
    let place = b.int(b.span.number().into());
    b.only_if(matters, &[], |b| b.call(&routines::NOTE_RACE, &[place]));
}

fn holds(b: &mut Builder, copier: &Copier, iteration: &Iteration, assumption: &Assumption) -> Value {
    let zero = b.int(0);
    match *assumption {
        Assumption::Modest(value) => {
            let value = iteration.evaluate(b, copier, value, zero);
            let shifted = b.binary_int(Binary::Add, value, MODEST);
            b.compare_int(Compare::ULe, shifted, 2 * MODEST)
        }
        Assumption::Positive(value) => {
            let value = iteration.evaluate(b, copier, value, zero);
            b.compare(Compare::SLt, zero, value)
        }
        Assumption::NonNegative(ref sum) => {
            let mut total = b.int(sum.constant as i64);
            for &(value, factor) in &sum.terms {
                let value = iteration.evaluate(b, copier, value, zero);
                let term = b.binary_int(Binary::Mul, value, factor as i64);
                total = b.add(total, term);
            }
            b.compare(Compare::SLe, zero, total)
        }
    }
}

/// `oxjit-runtime` documents the words, at `oxjit_places_are_separate`.
fn are_separate(b: &mut Builder, copier: &Copier, separations: &[Separation]) -> Value {
    let mut words = Values::new();
    for Separation { place, apart_from, distinct_from } in separations {
        let (ndim, itemsize, data, spacing) = match place.leaf {
            Leaf::Array { ty, data, spacing } => (ty.ndim.into(), ty.element.bytes(), data, spacing),
            Leaf::Word => (0, 0, 0, 0),
        };
        let form = ndim | (place.path.len() as i64) << 8 | itemsize << 16;
        words.extend([*apart_from as i64, *distinct_from as i64, form].map(|word| b.int(word)));
        let root = copier.get(b, place.root);
        if b.ty(root).as_array().is_some() {
            words.extend_from_slice(&b.fields(root)[1..]);
            continue;
        }
        // As a number, so that it does not count as stored.
        words.push(b.cast(Cast::Bits, root, Lane::I64));
        let steps = place.path.iter().map(|step| match *step {
            Step::Member(offset) => offset,
            Step::Item(offset) => !offset,
        });
        let leaf = [data, spacing].into_iter().filter(|_| itemsize != 0);
        words.extend(steps.chain(leaf).map(|word| b.int(word)));
    }
    let words: Values = words.into_iter().map(|word| b.cast(Cast::Bits, word, Lane::I64)).collect();
    let words = b.spill(&words);
    let count = b.int(separations.len() as i64);
    let roots = separations.iter().map(|each| each.place.root).filter(|&root| copier.source.ty(root) == Ty::OBJECT);
    let kept_alive = copier.get_all(b, &roots.collect::<Values>());
    let answer = b.call(&routines::PLACES_ARE_SEPARATE, &[&[words, count], &kept_alive[..]].concat())[0];
    b.compare_int(Compare::Ne, answer, 0)
}

/// Raises if an array or object that an iteration has reached is one that the loop stores to. By then it is too late
/// to run in order.
pub fn watch(b: &mut Builder, func: &Func, reached: Value, written: Value, write: &Access) {
    let is_apart = if b.ty(reached).as_array().is_some() {
        let reached = array_span(b, reached);
        let written = array_span(b, written);
        let meet = spans_meet(b, reached, written);
        b.not(meet)
    } else {
        b.compare(Compare::Ne, reached, written)
    };
    let message = format!(
        "this `prange` loop stores to {}, and reads the same memory through a container, so its iterations would \
         race; write `range`, or store to a copy",
        subject(func, write)
    );
    b.check(is_apart, Site::plain("RuntimeError", message), &[]);
}

/// For `OXJIT_DEBUG=1`: raises if another iteration has stored to an element that this store does.
pub fn claim(b: &mut Builder, copier: &Copier, store: &Access, claims: Value, index: Value) {
    let func = copier.source;
    let op = &copier.source.ops[store.op];
    let claim_address = |b: &mut Builder, base: Value, offset: Value| {
        let base = b.cast(Cast::Bits, base, Lane::I64);
        let address = b.add(base, offset);
        let earlier = b.call(&routines::CLAIM, &[claims, address, index])[0];
        let is_own = b.compare(Compare::Eq, earlier, index);
        let end = format!(" of this `prange` loop store to the same element of {}", subject(func, store));
        let message = [Piece::text("iterations "), Piece::Int, Piece::text(" and "), Piece::Int, Piece::text(end)];
        b.check(is_own, Site::new("RuntimeError", message), &[earlier, index]);
    };
    let claim_element = |b: &mut Builder, array: Value, element: &[Value]| {
        let data = b.data(array);
        let offset = b.element_offset(array, element);
        claim_address(b, data, offset);
        Values::new()
    };
    let target = copier.get(b, op.array());
    match op.kind {
        OpKind::Write => {
            let offset = copier.get(b, op.offset());
            claim_address(b, target, offset);
        }
        OpKind::Store => {
            let element = copier.get_all(b, func.element_index(op));
            claim_element(b, target, &element);
        }
        _ => {
            let shape = b.shape(target);
            b.repeat(Schedule::Ordered, &shape, &[], |b, element, _| claim_element(b, target, element));
        }
    }
}
