//! Follows values down the stack, to learn what they are for.

use super::{Container, Instr, Program};
use std::sync::Arc;

impl Instr {
    /// How many values it takes from the stack, and how many it leaves. A loop counts as a whole.
    fn stack_effect(self) -> (usize, usize) {
        use Instr::*;
        match self {
            Swap(_) | Delete(_) | Jump(_) | StoreGlobal | Unsupported(_) | Restore(_) | Suspend(_) => (0, 0),
            Copy(_) | PushNull | PushNone | PushInt(_) | PushBool(_) | PushEmptyString | PushAssertionError
            | Constant(_) | Load(_) | Shadow(_) | LoadCell(_) | LoadGlobal(_) | IsAt(_) | Catch | PushHandled => (0, 1),
            Add(Container::Dict, _) | StoreAttribute(_) | DeleteItem => (2, 0),
            Pop | Store(_) | Add(..) | Extend(..) | ForNext(_) | Branch { .. } | Return | Raise => (1, 0),
            LoadAttribute(_) | Prefix(_) | Truth | IsSequence | Length | ListToTuple | Yield | Iterate | Advance => {
                (1, 1)
            }
            Import(_) | Infix { .. } | Is | In | GetItem | Matches | MergeKeywords => (2, 1),
            SetItem => (3, 0),
            MatchClass(_) => (3, 1),
            CallWithTuple => (4, 1),
            BuildTuple(count) | BuildList(count) | BuildSet(count) | BuildSlice(count) | BuildString(count) => {
                (count, 1)
            }
            BuildDict { count, keys_last, .. } => (if keys_last { count + 1 } else { 2 * count }, 1),
            Format { has_spec, .. } => (1 + usize::from(has_spec), 1),
            Unpack { count, rest } => (1, count + usize::from(rest.is_some())),
            Call { count, .. } => (count + 2, 1),
            MakeFunction { defaults, keyword_defaults, annotations, cells } => {
                (1 + [defaults, keyword_defaults, annotations, cells].map(usize::from).iter().sum::<usize>(), 1)
            }
            Enter { fillers, .. } => (1, fillers + 3),
        }
    }
}

/// The instruction that takes the value pushed by the one at `from`, and how many values then lie above it.
fn taker(instrs: &[(Instr, usize)], from: usize) -> Option<(usize, usize)> {
    let mut at = from + 1;
    let mut above = 0;
    loop {
        let instr = instrs.get(at)?.0;
        let (taken, left) = instr.stack_effect();
        above = match instr {
            _ if taken > above => return Some((at, above)),
            Instr::Swap(down) if above == 0 => down - 1,
            Instr::Swap(down) if above == down - 1 => 0,
            _ => above - taken + left,
        };
        at = match instr {
            Instr::Jump(target) | Instr::ForNext(target) => Some(target).filter(|&target| target > at)?,
            _ => at + 1,
        };
    }
}

impl Program {
    /// Whether what an instruction pushes is only indexed.
    pub fn is_subscripted(&self, from: usize) -> bool {
        taker(&self.instrs, from)
            .is_some_and(|(at, above)| above == 1 && matches!(self.instrs[at].0, Instr::GetItem | Instr::SetItem))
    }

    /// Whether a variable is read only to follow `**` in calls.
    pub fn is_only_passed_on(&self, variable: usize) -> bool {
        self.instrs.windows(2).all(|pair| match pair[0].0 {
            Instr::Load(read) if read == variable => pair[1].0 == Instr::MergeKeywords,
            other => other != Instr::LoadCell(variable),
        })
    }

    /// Whether, up to an instruction, a variable is only given the results of calls and operators, and only used for
    /// its items and attributes.
    pub fn is_unshared_until(&self, variable: usize, end: usize) -> bool {
        (1..end).all(|at| match self.instrs[at].0 {
            Instr::Store(to) if to == variable => {
                matches!(self.instrs[at - 1].0, Instr::Call { .. } | Instr::Infix { .. })
            }
            Instr::Load(read) if read == variable => {
                self.is_subscripted(at)
                    || matches!(self.instrs[at + 1].0, Instr::LoadAttribute(_) | Instr::StoreAttribute(_))
            }
            other => other != Instr::LoadCell(variable),
        })
    }

    /// Whether the list that an instruction extends becomes the arguments of a call.
    pub fn extends_arguments(&self, at: usize) -> bool {
        let taker = |from| taker(&self.instrs, from).map(|(at, above)| (at, self.instrs[at].0, above));
        matches!(taker(at), Some((tuple, Instr::ListToTuple, _)) if matches!(taker(tuple), Some((_, Instr::CallWithTuple, 1))))
    }

    /// Whether an instruction reads a variable only to put it in the tuple that the function returns.
    pub fn is_returned_item(&self, load: usize) -> bool {
        let taker = |from: usize| match self.instrs.get(from + 1)?.0 {
            Instr::Copy(1) => None,
            _ => taker(&self.instrs, from).map(|(at, _)| (at, self.instrs[at].0)),
        };
        let Some((tuple, Instr::BuildTuple(_))) = taker(load) else { return false };
        matches!(self.instrs[load].0, Instr::Load(_)) && matches!(taker(tuple), Some((_, Instr::Return)))
    }
}

/// Marks the dicts that only carry keyword arguments or defaults.
pub fn mark_keywords(instrs: &mut [(Instr, usize)]) {
    for at in 0..instrs.len() {
        let Instr::BuildDict { count, keys_last, .. } = instrs[at].0 else { continue };
        let is_keywords = taker(instrs, at).is_some_and(|(taker, above)| match instrs[taker].0 {
            Instr::MergeKeywords | Instr::MakeFunction { .. } => true,
            Instr::CallWithTuple => above == 0,
            _ => false,
        });
        instrs[at].0 = Instr::BuildDict { count, keys_last, is_keywords };
    }
}

/// CPython inlines a comprehension by saving its variables on the stack and restoring them afterwards. That would
/// keep their old values alive, so this gives it new variables instead, numbered before the `free` ones.
pub fn separate_comprehensions(instrs: &mut [(Instr, usize)], variables: &mut Vec<Arc<str>>, free: usize) {
    let renumber = |instrs: &mut [(Instr, usize)], new: &dyn Fn(usize) -> usize| {
        use Instr::*;
        for (instr, _) in instrs {
            if let Load(variable) | Store(variable) | Delete(variable) | LoadCell(variable) | Shadow(variable) = instr {
                *variable = new(*variable);
            }
        }
    };
    for at in 0..instrs.len() {
        let Instr::Shadow(outer) = instrs[at].0 else { continue };
        let exit = |instr: &(Instr, usize)| if let Instr::ForNext(exit) = instr.0 { Some(exit) } else { None };
        let Some(((restore, _), end)) = taker(instrs, at).zip(instrs[at..].iter().find_map(exit)) else { continue };
        instrs[restore].0 = Instr::Pop;
        let own = variables.len() - free;
        variables.insert(own, variables[outer].clone());
        let shifted = |variable| variable + usize::from(variable >= own);
        renumber(instrs, &shifted);
        renumber(&mut instrs[at..end], &|variable| if variable == shifted(outer) { own } else { variable });
    }
}
