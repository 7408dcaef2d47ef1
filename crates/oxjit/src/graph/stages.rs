//! Orders a graph so that independent work can share a loop.
//!
//! The optimiser fuses an array into the loop that reads it, but does not join two loops that each store an array.
//! A *stage* is what can be computed once the stage before it is in memory: first its reductions, then the arrays
//! that are stored. Within each of those, all that have the same extents take one pass, or one kernel.

use super::{Node, Op};

#[derive(Default)]
pub(super) struct Stage {
    pub reductions: Vec<usize>,
    /// The other nodes, each after its operands.
    pub others: Vec<usize>,
    /// Those of the others that get memory: results, and what a broadcast would compute many times.
    pub stored: Vec<usize>,
}

pub(super) fn stages(nodes: &[Node], results: &[usize]) -> Vec<Stage> {
    let mut stored = vec![false; nodes.len()];
    results.iter().for_each(|&result| stored[result] = true);
    let mut needed = stored.clone();
    for (at, node) in nodes.iter().enumerate().rev() {
        needed[at] |= matches!(node.op, Op::Input { .. });
        if needed[at] {
            node.operands.iter().for_each(|&operand| needed[operand] = true);
        }
    }

    let size = |at: usize| nodes[at].shape.iter().product::<usize>();
    let (mut depth, mut is_computed) = (vec![0; nodes.len()], vec![false; nodes.len()]);
    let needed = || nodes.iter().enumerate().filter(|node| needed[node.0]);
    for (at, Node { op, operands, .. }) in needed() {
        depth[at] = operands.iter().map(|&operand| depth[operand]).max().unwrap_or(0);
        match op {
            Op::Reduce(..) => depth[at] += 1,
            Op::View(_) if is_computed[operands[0]] && size(at) > size(operands[0]) => {
                stored[operands[0]] = true;
                depth[at] += 1;
            }
            Op::View(_) | Op::Reshape => is_computed[at] = is_computed[operands[0]] && size(at) > 1,
            Op::Each(_) => is_computed[at] = size(at) > 1,
            Op::Input { .. } | Op::Constant(_) => {}
        }
    }

    let mut stages = Vec::new();
    stages.resize_with(depth.iter().max().map_or(0, |last| last + 1), Stage::default);
    for (at, node) in needed() {
        let stage = &mut stages[depth[at]];
        if let Op::Reduce(..) = node.op {
            stage.reductions.push(at);
        } else {
            stage.others.push(at);
            stage.stored.extend(stored[at].then_some(at));
        }
    }
    stages
}

/// The members that have the same key, in groups of at most `most`.
pub(super) fn groups<K: PartialEq>(members: &[usize], most: usize, key: impl Fn(usize) -> K) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for &member in members {
        match groups.iter_mut().find(|group| group.len() < most && key(group[0]) == key(member)) {
            Some(group) => group.push(member),
            None => groups.push(vec![member]),
        }
    }
    groups
}
