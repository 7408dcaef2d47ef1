//! Removes the index checks, and the wrapping of negative indices, that the analysis of ranges shows to be idle.
//!
//! ```text
//! loop n - 1 (j) {                       loop n - 1 (j) {
//!   if j < 0 { jump done }                 if j < 0 { jump done }
//!   %at = index.wrap.checked j, n   =>     read a, j * 8
//!   read a, %at * 8                        jump again(j - 1)
//!   jump again(j - 1)                    }
//! }
//! ```
//!
//! An index that is at least 0 and less than its extent gives itself and raises nothing. The proof holds where the
//! index stands, and no later pass moves a read or a write. The vectoriser runs iterations ahead of the tests that end
//! a loop, so this comes after it.
//!
//! Left out: checks outside innermost loops, and those in epilogues, which hardly run.

use crate::analysis::{Given, Ranges};
use crate::rewrite::copy::{Copier, Rewrite, rebuild};
use crate::tuning;
use oxjit_ir::*;
use rustc_hash::FxHashMap;

enum Proof {
    InRange,
    NotNegative,
}

pub fn remove_checks(func: &Func) -> Option<Func> {
    let mut indices = Vec::new();
    checks_in_loops(func, func.body, false, &mut indices);
    if indices.is_empty() {
        return None;
    }
    let ranges = Ranges::of(func);
    let nothing = Given::default();
    let prove = |&id: &OpId| {
        let op = &func.ops[id];
        let point = ranges.before(id, &nothing);
        if !point.is_non_negative(op.position()) {
            return None;
        }
        if point.is_less(op.position(), op.axis_extent()) {
            return Some((id, Proof::InRange));
        }
        matches!(op.kind, OpKind::Index { wraps: true, .. }).then_some((id, Proof::NotNegative))
    };
    let proofs: FxHashMap<_, _> = indices.iter().take(tuning::MAX_RANGE_PROOFS).filter_map(prove).collect();
    (!proofs.is_empty()).then(|| rebuild(func, &mut Remover { proofs }))
}

/// Only an innermost loop runs its checks often enough to matter, and an epilogue hardly runs.
fn checks_in_loops(func: &Func, region: RegionId, is_hot: bool, found: &mut Vec<OpId>) {
    for &id in &func.regions[region].ops {
        let op = &func.ops[id];
        match (&op.kind, op.region) {
            (OpKind::Index { check: Some(_), .. }, _) if is_hot => found.push(id),
            (kind, Some(body)) if kind.is_loop() => {
                let is_epilogue = matches!(kind, OpKind::For { schedule: Schedule::Epilogue, .. });
                checks_in_loops(func, body, !is_epilogue && !crate::analysis::has_loop(func, body), found)
            }
            (_, Some(body)) => checks_in_loops(func, body, is_hot, found),
            _ => {}
        }
    }
}

struct Remover {
    proofs: FxHashMap<OpId, Proof>,
}

impl Rewrite for Remover {
    fn replace(&mut self, b: &mut Builder, copier: &mut Copier, id: OpId) -> bool {
        let op = &copier.source.ops[id];
        let (Some(proof), OpKind::Index { check, .. }) = (self.proofs.get(&id), &op.kind) else { return false };
        let args = copier.get_all(b, &op.args);
        let position = match proof {
            Proof::InRange => copier.get(b, op.position()),
            Proof::NotNegative => b.value(OpKind::Index { wraps: false, check: check.clone() }, &args, Ty::I64),
        };
        copier.bind(&op.results, &[position]);
        true
    }
}
