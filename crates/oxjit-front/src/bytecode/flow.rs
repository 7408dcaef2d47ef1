//! Finds the nesting in a function's jumps, so that it can be traced into structured IR.
//!
//! A block with one way in is traced right where that jump is. Any other becomes a *follower* of the block that
//! dominates it: the dominator opens a scope for it, jumps leave that scope, and the follower is traced after it.
//! A block that a loop leads to but does not contain follows the whole loop.

use super::{Handler, Instr};
use std::ops::Range;

/// Blocks are numbered in the order of their instructions.
pub type BlockId = usize;

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub instrs: Range<usize>,
    /// The next block first, if control can fall into it.
    pub successors: Vec<BlockId>,
    /// Where an exception raised here goes.
    pub handler: Option<BlockId>,
    /// For the header of a loop, the loop's blocks.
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

impl Block {
    pub fn live_variables(&self) -> Vec<usize> {
        (0..self.live.len()).filter(|&variable| self.live[variable]).collect()
    }

    fn edges(&self) -> Vec<BlockId> {
        self.successors.iter().copied().chain(self.handler).collect()
    }
}

pub fn analyse(instrs: &[(Instr, usize)], handlers: &[Option<Handler>]) -> Vec<Block> {
    let mut blocks = split(instrs, handlers);
    let is_handler: Vec<_> = blocks.iter().map(|block| instrs[block.instrs.start].0 == Instr::Catch).collect();
    let raises: Vec<_> = blocks.iter().map(|block| instrs[block.instrs.end - 1].0 == Instr::Raise).collect();
    // CPython moves handlers to the end, so their place does not tell which loop they were written in.
    let first_handler = is_handler.iter().position(|&is| is).unwrap_or(blocks.len());
    let order = reverse_postorder(&blocks);
    let mut rank = vec![usize::MAX; blocks.len()];
    order.iter().enumerate().for_each(|(at, &block)| rank[block] = at);
    let mut entries = vec![Vec::new(); blocks.len()];
    let mut latches = vec![Vec::new(); blocks.len()];
    for &from in &order {
        for to in blocks[from].edges() {
            if rank[from] < rank[to] { &mut entries[to] } else { &mut latches[to] }.push(from);
        }
    }
    let dominator = dominators(&order, &rank, &entries);

    // Inner loops come later in the order, so each block ends up with the innermost that contains it.
    let mut innermost = vec![None; blocks.len()];
    let mut enclosing = vec![None; blocks.len()];
    for &header in &order {
        let exit =
            matches!(instrs[blocks[header].instrs.start].0, Instr::ForNext(_)).then(|| blocks[header].successors[1]);
        if exit.is_none() && latches[header].is_empty() {
            continue;
        }
        let in_line = |&latch: &BlockId| latch < first_handler || header >= first_handler;
        let end = exit.or(latches[header].iter().copied().filter(in_line).max()).unwrap_or(header);
        let may_belong = |block| {
            (header < block && block < end) || (header < first_handler && first_handler <= block && raises[block])
        };
        let members = loop_members(header, may_belong, &latches, &entries, &order[rank[header]..]);
        enclosing[header] = innermost[header];
        members.iter().for_each(|&member| innermost[member] = Some(header));
        blocks[header].loop_blocks = Some(members);
    }

    for &block in order[1..].iter().rev() {
        let loops_around = |block: BlockId| std::iter::successors(innermost[block], |&header| enclosing[header]);
        let left =
            loops_around(dominator[block]).take_while(|&header| loops_around(block).all(|own| own != header)).last();
        blocks[block].weight += if raises[block] { 0 } else { blocks[block].instrs.len() };
        let parent = left.unwrap_or(dominator[block]);
        blocks[parent].weight += blocks[block].weight;
        if left.is_some() {
            blocks[parent].after_loop.push(block);
        } else if entries[block].len() > 1 || is_handler[block] {
            blocks[parent].followers.push(block);
        }
    }
    blocks
}

fn split(instrs: &[(Instr, usize)], handlers: &[Option<Handler>]) -> Vec<Block> {
    let flow = |at: usize| instrs[at].0.flow();
    let mut starts = vec![0, instrs.len()];
    for at in 0..instrs.len() {
        let (falls, target) = flow(at);
        starts.extend(target.into_iter().chain((target.is_some() || !falls).then_some(at + 1)));
        let changes_handler = at > 0 && handlers[at] != handlers[at - 1];
        if changes_handler || matches!(instrs[at].0, Instr::ForNext(_) | Instr::Catch) {
            starts.push(at);
        }
    }
    starts.sort_unstable();
    starts.dedup();
    let block = |bounds: &[usize]| {
        let (falls, target) = flow(bounds[1] - 1);
        let targets = falls.then_some(bounds[1]).into_iter().chain(target).filter(|&at| at < instrs.len());
        let block_at = |at| starts.partition_point(|&start| start < at);
        let successors = targets.map(block_at).collect();
        let handler = handlers[bounds[0]].map(|to| block_at(to.start));
        Block { instrs: bounds[0]..bounds[1], successors, handler, ..Block::default() }
    };
    starts.windows(2).map(block).collect()
}

fn reverse_postorder(blocks: &[Block]) -> Vec<BlockId> {
    let mut order = Vec::new();
    let mut seen = vec![false; blocks.len()];
    let mut path = vec![(0, blocks[0].edges())];
    seen[0] = true;
    while let Some((block, unvisited)) = path.last_mut() {
        match unvisited.pop() {
            Some(next) if !std::mem::replace(&mut seen[next], true) => path.push((next, blocks[next].edges())),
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

/// The blocks that lead back to the header, and those written inside the loop that only it leads to, such as a `raise`.
fn loop_members(
    header: BlockId,
    may_belong: impl Fn(BlockId) -> bool,
    latches: &[Vec<BlockId>],
    entries: &[Vec<BlockId>],
    order: &[BlockId],
) -> Vec<BlockId> {
    let mut inside = vec![false; entries.len()];
    inside[header] = true;
    let mut pending = latches[header].clone();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut inside[block], true) {
            pending.extend(entries[block].iter().chain(&latches[block]));
        }
    }
    for &block in order.iter().filter(|&&block| may_belong(block)) {
        inside[block] |= entries[block].iter().all(|&entry| inside[entry]);
    }
    order.iter().copied().filter(|&block| inside[block]).collect()
}
