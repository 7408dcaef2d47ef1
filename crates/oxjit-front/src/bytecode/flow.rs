//! Finds the nesting in a function's jumps, so that it can be traced into structured IR.
//!
//! A block with one way in is traced right where that jump is. Any other becomes a *follower* of the block that
//! dominates it: the dominator opens a scope for it, jumps leave that scope, and the follower is traced after it.
//! A block that a loop leads to but does not contain follows the whole loop.

use super::Instr;
use std::ops::Range;

/// Blocks are numbered in the order of their instructions.
pub type BlockId = usize;

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub instrs: Range<usize>,
    /// The next block first, if control can fall into it.
    pub successors: Vec<BlockId>,
    /// For the head of a loop, the loop's blocks.
    pub loop_blocks: Option<Vec<BlockId>>,
    /// Followers inside this block's loop, if it heads one. The last to run comes first.
    pub followers: Vec<BlockId>,
    /// Followers of the loop that this block heads.
    pub after_loop: Vec<BlockId>,
    /// How much code is traced in place when this block is reached. Less is nested more deeply.
    pub weight: usize,
    /// The variables that may be read before they are next assigned.
    pub live: Vec<bool>,
}

pub fn analyse(instrs: &[(Instr, usize)]) -> Vec<Block> {
    let mut blocks = split(instrs);
    let order = reverse_postorder(&blocks);
    let mut rank = vec![usize::MAX; blocks.len()];
    order.iter().enumerate().for_each(|(at, &block)| rank[block] = at);
    let (mut entries, mut latches) = (vec![Vec::new(); blocks.len()], vec![Vec::new(); blocks.len()]);
    for &from in &order {
        for &to in &blocks[from].successors {
            if rank[from] < rank[to] { &mut entries[to] } else { &mut latches[to] }.push(from);
        }
    }
    let dominator = dominators(&order, &rank, &entries);

    // Inner loops come later in the order, so each block ends up with the innermost that contains it.
    let (mut innermost, mut enclosing) = (vec![None; blocks.len()], vec![None; blocks.len()]);
    for &head in &order {
        let exit = matches!(instrs[blocks[head].instrs.start].0, Instr::ForNext(_)).then(|| blocks[head].successors[1]);
        if exit.is_none() && latches[head].is_empty() {
            continue;
        }
        let members = loop_members(head, exit, &latches, &entries, &order[rank[head]..]);
        enclosing[head] = innermost[head];
        members.iter().for_each(|&member| innermost[member] = Some(head));
        blocks[head].loop_blocks = Some(members);
    }

    for &block in order[1..].iter().rev() {
        let loops_around = |block: BlockId| std::iter::successors(innermost[block], |&head| enclosing[head]);
        let left = loops_around(dominator[block]).take_while(|&head| loops_around(block).all(|own| own != head)).last();
        let raises = instrs[blocks[block].instrs.end - 1].0 == Instr::Raise;
        blocks[block].weight += if raises { 0 } else { blocks[block].instrs.len() };
        let parent = left.unwrap_or(dominator[block]);
        blocks[parent].weight += blocks[block].weight;
        if left.is_some() {
            blocks[parent].after_loop.push(block);
        } else if entries[block].len() > 1 {
            blocks[parent].followers.push(block);
        }
    }
    blocks
}

fn split(instrs: &[(Instr, usize)]) -> Vec<Block> {
    let flow = |at: usize| match instrs[at].0 {
        Instr::Jump(target) => (false, Some(target)),
        Instr::Branch { target, .. } | Instr::ForNext(target) => (true, Some(target)),
        Instr::Return | Instr::Raise | Instr::Unsupported(_) => (false, None),
        _ => (true, None),
    };
    let mut starts = vec![0, instrs.len()];
    for at in 0..instrs.len() {
        let (falls, target) = flow(at);
        starts.extend(target.into_iter().chain((target.is_some() || !falls).then_some(at + 1)));
        starts.extend(matches!(instrs[at].0, Instr::ForNext(_)).then_some(at));
    }
    starts.sort_unstable();
    starts.dedup();
    let block = |bounds: &[usize]| {
        let (falls, target) = flow(bounds[1] - 1);
        let targets = falls.then_some(bounds[1]).into_iter().chain(target).filter(|&at| at < instrs.len());
        let successors = targets.map(|at| starts.partition_point(|&start| start < at)).collect();
        Block { instrs: bounds[0]..bounds[1], successors, ..Block::default() }
    };
    starts.windows(2).map(block).collect()
}

fn reverse_postorder(blocks: &[Block]) -> Vec<BlockId> {
    let (mut order, mut seen) = (Vec::new(), vec![false; blocks.len()]);
    let mut path = vec![(0, blocks[0].successors.clone())];
    seen[0] = true;
    while let Some((block, unvisited)) = path.last_mut() {
        match unvisited.pop() {
            Some(next) if !std::mem::replace(&mut seen[next], true) => {
                path.push((next, blocks[next].successors.clone()))
            }
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// Python has no `goto`, so every loop has one entry and one pass over the forward edges is enough.
fn dominators(order: &[BlockId], rank: &[usize], entries: &[Vec<BlockId>]) -> Vec<BlockId> {
    let mut dominator = vec![0; rank.len()];
    for &block in &order[1..] {
        let common = |mut a: BlockId, mut b: BlockId| {
            while a != b {
                if rank[a] > rank[b] { a = dominator[a] } else { b = dominator[b] }
            }
            a
        };
        dominator[block] = entries[block].iter().copied().reduce(common).unwrap_or(0);
    }
    dominator
}

/// The blocks that lead back to the head, and those written inside the loop that only it leads to, such as a `raise`.
fn loop_members(
    head: BlockId,
    exit: Option<BlockId>,
    latches: &[Vec<BlockId>],
    entries: &[Vec<BlockId>],
    order: &[BlockId],
) -> Vec<BlockId> {
    let mut inside = vec![false; entries.len()];
    inside[head] = true;
    let mut pending = latches[head].clone();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut inside[block], true) {
            pending.extend(entries[block].iter().chain(&latches[block]));
        }
    }
    let end = exit.or(latches[head].iter().copied().max()).unwrap_or(head);
    for &block in order.iter().filter(|&&block| head < block && block < end) {
        inside[block] |= entries[block].iter().all(|&entry| inside[entry]);
    }
    order.iter().copied().filter(|&block| inside[block]).collect()
}
