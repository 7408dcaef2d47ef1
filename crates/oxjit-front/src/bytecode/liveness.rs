//! Which variables still matter at the start of each block. The others are neither joined nor carried round loops.

use super::{Block, Instr};

pub fn analyse(blocks: &mut [Block], instrs: &[(Instr, usize)], variables: usize) {
    blocks.iter_mut().for_each(|block| block.live = vec![false; variables]);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in (0..blocks.len()).rev() {
            let mut live = vec![false; variables];
            for &next in &blocks[block].successors {
                live.iter_mut().zip(&blocks[next].live).for_each(|(live, later)| *live |= later);
            }
            for (instr, _) in instrs[blocks[block].instrs.clone()].iter().rev() {
                match *instr {
                    Instr::Load(variable) => live[variable] = true,
                    Instr::Store(variable) | Instr::Delete(variable) => live[variable] = false,
                    Instr::Restore(_) => live.fill(false),
                    Instr::Suspend(point) => {
                        live.clone_from(&blocks[blocks.partition_point(|block| block.instrs.end <= point + 2)].live);
                    }
                    _ => {}
                }
            }
            if let Some(handler) = blocks[block].handler {
                live.iter_mut().zip(&blocks[handler].live).for_each(|(live, later)| *live |= later);
            }
            changed |= live != blocks[block].live;
            blocks[block].live = live;
        }
    }
}
