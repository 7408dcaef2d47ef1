//! From 3.12 on, CPython copies the short end of a function onto each path that leads to it. Each copy would be typed
//! apart, so a variable's type, and then a result, could depend on the version. This joins the paths again.

use crate::CodeObject;
use crate::bytecode::{Handler, Instr};

/// CPython copies a block of at most this many opcodes.
const MAX_COPIED_OPCODES: usize = 4;

/// Makes each copy jump to the last one. The copies of an instruction have its place in the source.
pub fn merge(instrs: &mut [(Instr, usize)], handlers: &[Option<Handler>], code: &CodeObject) {
    let position = |instr: (Instr, usize)| code.positions.get(instr.1 / 2).filter(|position| position[2].is_some());
    let returns: Vec<_> = (0..instrs.len()).filter(|&at| instrs[at].0 == Instr::Return).collect();
    for &copy in &returns {
        let is_same = |a: usize, b: usize| {
            instrs[a].0 == instrs[b].0
                && handlers[a] == handlers[b]
                && position(instrs[a]).is_some()
                && position(instrs[a]) == position(instrs[b])
        };
        let Some(&last) = returns.iter().rfind(|&&other| other > copy && is_same(copy, other)) else { continue };
        let mut opcodes = 1;
        let mut back = 0;
        while back < copy
            && is_same(copy - back - 1, last - back - 1)
            && instrs[copy - back - 1].0.flow() == (true, None)
        {
            opcodes += usize::from(instrs[copy - back - 1].1 != instrs[copy - back].1);
            if opcodes > MAX_COPIED_OPCODES {
                break;
            }
            back += 1;
        }
        if back > 0 {
            instrs[copy - back].0 = Instr::Jump(last - back);
        }
    }
}
