//! Recognises argmin and argmax reductions: a loop that carries a least or greatest value with its position, or with
//! anything else that is noted when a better value is found.
//!
//! The *leader* is the best value so far, and the others are its *payload*. Every tuple of them in the loop must be
//! the carried one, or a choice between such tuples that does not look at them, or such a tuple overwritten as a whole
//! exactly when a candidate beats its leader. Nothing else may depend on them. An iteration is then a series of such
//! offers, which are associative, so stretches of the loop can find their own best and offer it in order.
//!
//! Left out: a branch on the comparison that does more than overwrite, such as a store or a `break`.

use super::{incoming, region_owners};
use oxjit_ir::*;
use rustc_hash::FxHashSet;

/// When a candidate beats the leader.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contest {
    compare: Compare,
    /// Whether the candidate is the comparison's left operand.
    seeks_least: bool,
}

pub struct Selection {
    /// Positions among the carried values.
    pub leader: usize,
    pub payload: Vec<usize>,
    pub contest: Contest,
    /// For each of the payload, the values that may be noted.
    pub noted: Vec<Values>,
}

impl Contest {
    pub fn wins(self, b: &mut Builder, candidate: Value, leader: Value) -> Value {
        if self.seeks_least {
            b.compare(self.compare, candidate, leader)
        } else {
            b.compare(self.compare, leader, candidate)
        }
    }

    /// Whether the last of equal values wins.
    pub fn takes_ties(self) -> bool {
        matches!(self.compare, Compare::SLe | Compare::ULe | Compare::FLe)
    }
}

/// Groups these carried values into selections, if they all belong to one.
pub fn selections(func: &Func, op: &Op, mut positions: Vec<usize>) -> Option<Vec<Selection>> {
    let owners = region_owners(func);
    let search = |group: &[usize]| {
        let mut search = Search {
            func,
            owners: &owners,
            root: op,
            contest: None,
            states: FxHashSet::default(),
            held: EntitySet::new(),
            users: FxHashSet::default(),
            noted: vec![Values::new(); group.len() - 1],
            branches: Vec::new(),
        };
        let state: Values = group.iter().map(|&at| func.carried(op)[at]).collect();
        search.state(&state).and(search.contest).map(|_| search)
    };
    let mut found = Vec::new();
    while !positions.is_empty() {
        let leader = *positions.iter().find(|&&at| search(&[at]).is_some())?;
        let mut group = vec![leader];
        group.extend(positions.iter().filter(|&&at| at != leader && search(&[leader, at]).is_some()));
        let whole = search(&group).filter(Search::is_contained)?;
        positions.retain(|at| !group.contains(at));
        found.push(Selection { leader, payload: group[1..].to_vec(), contest: whole.contest?, noted: whole.noted });
    }
    Some(found)
}

struct Search<'a> {
    func: &'a Func,
    owners: &'a SecondaryMap<RegionId, Option<OpId>>,
    root: &'a Op,
    contest: Option<Contest>,
    /// The tuples that have been accepted, or are being examined. The leader is first.
    states: FxHashSet<Values>,
    /// The members of those tuples, and the conditions that are computed from them.
    held: EntitySet<Value>,
    /// The operations that may use those.
    users: FxHashSet<OpId>,
    noted: Vec<Values>,
    /// The `If`s on such conditions, each with the label at which its sides meet.
    branches: Vec<(OpId, RegionId)>,
}

/// A comparison of a candidate with a leader.
#[derive(Clone, Copy)]
struct Offer {
    contest: Contest,
    leader: Value,
}

impl Search<'_> {
    fn user_of(&mut self, value: Value) -> Option<&Op> {
        let Def::Result(id) = self.func.def(value) else { return None };
        self.users.insert(id);
        Some(&self.func.ops[id])
    }

    fn state(&mut self, state: &[Value]) -> Option<()> {
        if !self.states.insert(state.into()) {
            return Some(());
        }
        self.held.extend(state.iter().copied());
        let func = self.func;
        let leader = state[0];
        if let Some((id, _)) = incoming(func, self.owners, leader) {
            let op = &func.ops[id];
            let list = if func.def_op(leader).is_some() { &op.results[..] } else { func.carried(op) };
            let positions = positions_in(list, state)?;
            let pick = |values: &[Value]| -> Values { positions.iter().map(|&at| values[at]).collect() };
            if func.def_op(leader).is_some() {
                return self.state(&pick(func.carried(op)));
            } else if !std::ptr::eq(op, self.root) {
                if op.body() <= self.root.body() {
                    return None;
                }
                self.users.insert(id);
                self.state(&pick(op.inits()))?;
            }
            return self.arrivals(op.body(), &positions);
        }
        let op = func.def_op(leader).filter(|op| op.parent >= self.root.body())?;
        match op.kind {
            OpKind::Scope => self.arrivals(op.body(), &positions_in(&op.results, state)?),
            OpKind::Select => {
                let arms = self.arms(state, op.condition())?;
                for (new, old, holds) in [(&arms[0], &arms[1], true), (&arms[1], &arms[0], false)] {
                    if let Some(offer) =
                        self.offer(op.condition(), holds, new[0]).filter(|offer| offer.leader == old[0])
                    {
                        return self.overwrite(offer, &new[1..]).and_then(|()| self.state(old));
                    }
                }
                if self.is_state_like(op.condition()) {
                    return None;
                }
                arms.iter().try_for_each(|arm| self.state(arm))
            }
            OpKind::Binary(extreme, _) => self.extremum(state, extreme, op),
            _ => None,
        }
    }

    /// What each of these values is if the condition holds, and if it does not.
    fn arms(&mut self, values: &[Value], condition: Value) -> Option<[Values; 2]> {
        let mut arms = [Values::new(), Values::new()];
        for &value in values {
            let own = self.user_of(value).filter(|op| op.kind == OpKind::Select && op.condition() == condition)?.arms();
            arms.iter_mut().zip(own).for_each(|(arm, value)| arm.push(value));
        }
        Some(arms)
    }

    /// The builder makes `min(leader, candidate)` of a choice between the two, and leaves the payload's choices.
    fn extremum(&mut self, state: &[Value], extreme: Binary, op: &Op) -> Option<()> {
        use {Binary::*, Compare::*};
        let (strict, seeks_least) = match extreme {
            FMin | FMax => (FLt, extreme == FMin),
            SMin | SMax => (SLt, extreme == SMin),
            UMin | UMax => (ULt, extreme == UMin),
            _ => return None,
        };
        let is_swapped = extreme.is_commutative() && self.is_state_like(op.rhs());
        let (leader, candidate) = if is_swapped { (op.rhs(), op.lhs()) } else { (op.lhs(), op.rhs()) };
        if self.is_state_like(candidate) {
            return None;
        }
        self.user_of(state[0]);
        let Some(&first) = state.get(1) else {
            self.contest.get_or_insert(Contest { compare: strict, seeks_least });
            return self.state(&[leader]);
        };
        let condition = self.func.def_op(first).filter(|op| op.kind == OpKind::Select)?.condition();
        self.func.def_op(condition).filter(|test| matches!(test.kind, OpKind::Compare(_)))?;
        let [if_true, if_false] = self.arms(&state[1..], condition)?;
        for (holds, new, old) in [(true, &if_true, &if_false), (false, &if_false, &if_true)] {
            let agrees = |offer: &Offer| {
                let compare = offer.contest.compare;
                let is_same_order = compare == strict || matches!((strict, compare), (SLt, SLe) | (ULt, ULe));
                offer.leader == leader && offer.contest.seeks_least == seeks_least && is_same_order
            };
            if let Some(offer) = self.offer(condition, holds, candidate).filter(agrees) {
                self.overwrite(offer, new)?;
                return self.state(&[&[leader], &old[..]].concat());
            }
        }
        None
    }

    /// If a condition having this truth means that the candidate beats some leader.
    fn offer(&mut self, condition: Value, holds: bool, candidate: Value) -> Option<Offer> {
        use Compare::*;
        let op = self.func.def_op(condition)?;
        let offer = match op.kind {
            OpKind::Binary(Binary::Xor, _) if self.func.as_bool(op.rhs()) == Some(true) => {
                self.offer(op.lhs(), !holds, candidate)
            }
            OpKind::Binary(both, _) if both == if holds { Binary::And } else { Binary::Or } => {
                let (test, other) =
                    if self.is_state_like(op.lhs()) { (op.lhs(), op.rhs()) } else { (op.rhs(), op.lhs()) };
                if self.is_state_like(other) { None } else { self.offer(test, holds, candidate) }
            }
            OpKind::Compare(compare) => {
                // A float that is not less need not be greater or equal.
                let (compare, low, high) = match (compare, holds) {
                    (SLt | SLe | ULt | ULe | FLt | FLe, true) => (compare, op.lhs(), op.rhs()),
                    (SLt | ULt, false) => (if compare == SLt { SLe } else { ULe }, op.rhs(), op.lhs()),
                    (SLe | ULe, false) => (if compare == SLe { SLt } else { ULt }, op.rhs(), op.lhs()),
                    _ => return None,
                };
                let leader = if low == candidate { high } else { low };
                let is_offer = (low == candidate || high == candidate) && !self.is_state_like(candidate);
                is_offer.then_some(Offer { contest: Contest { compare, seeks_least: low == candidate }, leader })
            }
            _ => None,
        }?;
        self.held.insert(condition);
        self.user_of(condition);
        Some(offer)
    }

    /// Whether a value is, or plainly comes from, one that the outermost loop carries.
    fn is_state_like(&self, value: Value) -> bool {
        let mut pending = vec![value];
        let mut seen = EntitySet::new();
        while let Some(value) = pending.pop() {
            if self.func.carried(self.root).contains(&value) {
                return true;
            } else if self.func.home(value).is_none_or(|home| home < self.root.body()) || !seen.insert(value) {
                continue;
            }
            match (self.func.def_op(value), incoming(self.func, self.owners, value)) {
                (_, Some((_, values))) => pending.extend(values),
                (Some(op), _) if op.kind == OpKind::Scope => pending.extend(super::arrivals(self.func, op, value)),
                (Some(op), _) => pending.extend(&op.args),
                _ => {}
            }
        }
        false
    }

    fn overwrite(&mut self, offer: Offer, payload: &[Value]) -> Option<()> {
        let is_alone = self.noted.is_empty();
        let contest = self.contest.get_or_insert(offer.contest);
        if *contest != offer.contest && (!is_alone || contest.seeks_least != offer.contest.seeks_least) {
            return None;
        }
        self.noted.iter_mut().zip(payload).for_each(|(noted, &value)| noted.push(value));
        (!payload.iter().any(|&value| self.is_state_like(value))).then_some(())
    }

    /// The tuples that jump to a label. Some may be overwritten under a branch.
    fn arrivals(&mut self, label: RegionId, positions: &[usize]) -> Option<()> {
        let func = self.func;
        let tuple = |region: RegionId| match &func.regions[region].end {
            End::Jump(to, values) if *to == label => Some(positions.iter().map(|&at| values[at]).collect::<Values>()),
            _ => None,
        };
        for region in func.nest(label) {
            let Some(state) = tuple(region) else { continue };
            if self.is_state_like(state[0]) {
                self.state(&state)?;
                continue;
            }
            let (id, offer) = self.governing_offer(region, label, state[0])?;
            self.overwrite(offer, &state[1..])?;
            // Whichever way the branch goes, the leader that was compared is the one that would otherwise stay.
            for other in governed(func, id).1.into_iter().filter_map(tuple) {
                if other[0] != offer.leader && self.is_state_like(other[0]) {
                    return None;
                }
            }
            self.state_led_by(offer.leader, id, &tuple)?;
            self.users.insert(id);
            self.branches.push((id, label));
        }
        Some(())
    }

    fn state_led_by(&mut self, leader: Value, branch: OpId, tuple: &dyn Fn(RegionId) -> Option<Values>) -> Option<()> {
        let kept = governed(self.func, branch).1.into_iter().filter_map(tuple).find(|state| state[0] == leader)?;
        self.state(&kept)
    }

    /// The innermost `If` that decides whether a region ends by comparing this candidate with a leader.
    fn governing_offer(&mut self, mut region: RegionId, label: RegionId, candidate: Value) -> Option<(OpId, Offer)> {
        let func = self.func;
        let mut taken = None;
        loop {
            let ops = &func.regions[region].ops;
            let before =
                taken.and_then(|taken| ops.iter().position(|&id| id == taken)).map_or(&ops[..], |at| &ops[..=at]);
            for &id in before.iter().rev().filter(|&&id| func.ops[id].kind == OpKind::If) {
                if let Some(offer) = self.offer(func.ops[id].condition(), Some(id) == taken, candidate) {
                    return Some((id, offer));
                }
            }
            let owner = self.owners[region].filter(|_| region != label)?;
            (region, taken) = (func.ops[owner].parent, Some(owner));
        }
    }

    /// Whether nothing else depends on the tuples, or on the branches that they decide.
    fn is_contained(&self) -> bool {
        let func = self.func;
        let receivers = |label: RegionId| {
            let owner = self.owners[label].map(|id| &func.ops[id]);
            owner.map_or(&[][..], |op| if op.kind == OpKind::Scope { &op.results[..] } else { func.carried(op) })
        };
        let is_handed_on = |values: &[Value], to: &[Value]| {
            let is_received = |at: usize| to.get(at).is_some_and(|&receiver| self.held.contains(receiver));
            values.iter().enumerate().all(|(at, &value)| !self.held.contains(value) || is_received(at))
        };
        let mut is_contained =
            func.jumps(self.root.body()).all(|(label, values)| is_handed_on(values, receivers(label)));
        func.walk(self.root.body(), &mut |id, op| {
            let uses_held = |values: &[Value]| values.iter().any(|&value| self.held.contains(value));
            is_contained &= match op.kind {
                _ if op.kind.is_loop() => !uses_held(op.extents()) && is_handed_on(op.inits(), func.carried(op)),
                _ => !uses_held(&op.args) || self.users.contains(&id),
            };
        });
        let only_overwrites = |&(branch, label): &(OpId, RegionId)| {
            let (ops, regions) = governed(func, branch);
            let start = func.ops[branch].body();
            let jumps = regions.iter().filter_map(|&region| match &func.regions[region].end {
                End::Jump(to, values) if *to < start => Some((*to, values)),
                _ => None,
            });
            let others = |values: &Values| -> Values {
                values
                    .iter()
                    .zip(receivers(label))
                    .filter(|pair| !self.held.contains(*pair.1))
                    .map(|pair| *pair.0)
                    .collect()
            };
            let jumps: Vec<_> = jumps.map(|(to, values)| (to, others(values))).collect();
            ops.iter().all(|&id| func.ops[id].kind.effect() < Effect::Writes)
                && jumps.iter().all(|jump| jump.0 == label && jump.1 == jumps[0].1)
        };
        is_contained && self.branches.iter().all(only_overwrites)
    }
}

fn positions_in(list: &[Value], values: &[Value]) -> Option<Vec<usize>> {
    values.iter().map(|value| list.iter().position(|own| own == value)).collect()
}

/// The operations and the regions whose running an `If` decides, as far as the end of the region that it is in.
fn governed(func: &Func, branch: OpId) -> (Vec<OpId>, Vec<RegionId>) {
    let parent = func.ops[branch].parent;
    let mut ops = Vec::new();
    let mut regions = vec![parent];
    for &id in func.regions[parent].ops.iter().skip_while(|&&id| id != branch) {
        ops.push(id);
        if let Some(body) = func.ops[id].region {
            func.walk(body, &mut |id, _| ops.push(id));
            regions.extend(func.nest(body));
        }
    }
    (ops, regions)
}
