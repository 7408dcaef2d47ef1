//! Orders a graph so that independent work can share a loop.
//!
//! The optimiser fuses an array into the loop that reads it, but does not join two loops that each store an array.
//! A *stage* is what can be computed once the stage before it is in memory: first its reductions, then the arrays
//! that are stored. Within each of those, all that have the same [`Sweep`] take one loop, or one kernel.

use super::{Node, Op};

/// More accumulators or output streams than this in one loop would not stay in registers.
const MAX_PER_LOOP: usize = 8;

/// The extent of each axis that a loop runs over, and whether it is reduced.
pub(super) type Sweep = Vec<(usize, bool)>;

/// Nodes that share a loop.
pub(super) struct Group {
    pub sweep: Sweep,
    pub members: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Stage {
    pub reductions: Vec<Group>,
    /// The other nodes, each after its operands.
    pub others: Vec<usize>,
    /// Those of the others that get memory: results, and what a broadcast would compute many times.
    pub stored: Vec<Group>,
}

#[derive(Clone, Default)]
struct Facts {
    /// The loop that it needs, if it is a reduction or is stored.
    sweep: Option<Sweep>,
    /// 1 if its operand must come from an earlier stage, else 0.
    wait: usize,
    earliest: usize,
    /// The last stage that would not add one to the whole.
    latest: usize,
}

pub(super) fn stages(nodes: &[Node], results: &[usize]) -> Vec<Stage> {
    let order = needed(nodes, results);
    let (facts, count) = survey(nodes, results, &order);
    let pressing: Vec<_> = facts.iter().filter(|each| each.sweep.is_some() && each.earliest == each.latest).collect();
    let mut stages = Vec::from_iter((0..count).map(|_| Stage::default()));
    let mut chosen = vec![0; nodes.len()];
    for at in order {
        let own = &facts[at];
        let ready = after_operands(&nodes[at], |operand| chosen[operand]) + own.wait;
        // A loop that is in no hurry waits for one like it. The inputs must keep their order, so they never wait.
        let may_wait = !matches!(nodes[at].op, Op::Input { .. });
        let alike = pressing.iter().filter(|other| may_wait && other.sweep == own.sweep).map(|other| other.latest);
        chosen[at] = alike.filter(|stage| (ready..=own.latest).contains(stage)).min().unwrap_or(ready);
        let Stage { reductions, others, stored } = &mut stages[chosen[at]];
        let is_reduction = matches!(nodes[at].op, Op::Reduce(..));
        others.extend((!is_reduction).then_some(at));
        if let Some(sweep) = &own.sweep {
            join(if is_reduction { reductions } else { stored }, sweep, at);
        }
    }
    stages
}

fn after_operands(node: &Node, stage: impl Fn(usize) -> usize) -> usize {
    node.operands.iter().copied().map(stage).max().unwrap_or(0)
}

fn join(groups: &mut Vec<Group>, sweep: &Sweep, member: usize) {
    match groups.iter_mut().find(|group| group.sweep == *sweep && group.members.len() < MAX_PER_LOOP) {
        Some(group) => group.members.push(member),
        None => groups.push(Group { sweep: sweep.clone(), members: vec![member] }),
    }
}

/// The inputs, and all that the results depend on.
fn needed(nodes: &[Node], results: &[usize]) -> Vec<usize> {
    let mut needed: Vec<_> = nodes.iter().map(|node| matches!(node.op, Op::Input { .. })).collect();
    results.iter().for_each(|&result| needed[result] = true);
    for (at, node) in nodes.iter().enumerate().rev() {
        if needed[at] {
            node.operands.iter().for_each(|&operand| needed[operand] = true);
        }
    }
    (0..nodes.len()).filter(|&at| needed[at]).collect()
}

/// The facts of each node, and the number of stages.
fn survey(nodes: &[Node], results: &[usize], order: &[usize]) -> (Vec<Facts>, usize) {
    let size = |at: usize| nodes[at].shape.iter().product::<usize>();
    let sweep = |at: usize, reduced: &[bool]| {
        let axes = nodes[at].shape.iter().enumerate().filter(|axis| *axis.1 != 1);
        Some(axes.map(|(axis, &extent)| (extent, reduced.get(axis) == Some(&true))).collect())
    };
    let mut facts = vec![Facts::default(); nodes.len()];
    let mut is_computed = vec![false; nodes.len()];
    results.iter().for_each(|&result| facts[result].sweep = sweep(result, &[]));
    for &at in order {
        match (&nodes[at].op, &nodes[at].operands[..]) {
            (Op::Reduce(_, reduced), &[source]) => (facts[at].sweep, facts[at].wait) = (sweep(source, reduced), 1),
            (Op::View(_), &[source]) if is_computed[source] && size(at) > size(source) => {
                (facts[source].sweep, facts[at].wait) = (sweep(source, &[]), 1);
            }
            (Op::View(_) | Op::Reshape, &[source]) => is_computed[at] = is_computed[source] && size(at) > 1,
            (op, _) => is_computed[at] = matches!(op, Op::Each(_)) && size(at) > 1,
        }
        facts[at].earliest = after_operands(&nodes[at], |operand| facts[operand].earliest) + facts[at].wait;
    }
    let last = facts.iter().map(|each| each.earliest).max().unwrap_or(0);
    facts.iter_mut().for_each(|each| each.latest = last);
    for &at in order.iter().rev() {
        let deadline = facts[at].latest - facts[at].wait;
        nodes[at].operands.iter().for_each(|&operand| facts[operand].latest = facts[operand].latest.min(deadline));
    }
    (facts, last + 1)
}
