//! Says where the types in an error came from, and moves an error inside the library to the user's call.

use crate::bytecode::{Instr, Program};
use crate::trace::values::operators::INFIX;
use crate::trace::{Frame, Tracer};
use crate::value::{Inner, Val};
use crate::{Group, Static};
use oxjit_ir::{Diagnostic, Fault, Mismatch};

impl Tracer<'_> {
    pub fn users_frame(&self) -> Option<&Frame> {
        self.frames.iter().rfind(|frame| !frame.closure.library)
    }

    /// The operands of the user's current instruction, in the order written.
    fn users_operands(&self) -> Vec<Val> {
        let operands = self.users_frame().map_or(&[][..], |frame| &frame.operands);
        operands.iter().rev().filter(|val| !matches!(val, Val::Group(Group::Inner(Inner::Null), _))).cloned().collect()
    }

    /// Rewords an error that has just arisen in terms of the user's instruction.
    pub fn blame_instruction(&mut self, error: &mut Diagnostic) {
        let Some(instr) = self.users_frame().map(|frame| frame.closure.program.instrs[frame.instr].0) else { return };
        let Fault::TypeMismatch(mismatch) = error.fault.clone() else { return self.note_origins(error) };
        let operands = self.users_operands();
        // What the library's own code trips over when it is given types that it was not written for.
        let is_incidental =
            self.in_library() && matches!(mismatch, Mismatch::Operand | Mismatch::Integer | Mismatch::Operator);
        match (instr, &operands[..]) {
            (Instr::Call { .. }, [callee, args @ ..]) if let Some(callee) = self.callee_name(callee) => {
                if is_incidental {
                    let message = format!("{callee} cannot take {}", self.describe_all(args));
                    error.notes.push(format!("inside it, {}", std::mem::replace(&mut error.message, message)));
                    if mismatch != Mismatch::Integer {
                        error.help = Some("check the arguments' order and types against its documentation".into());
                    }
                    error.code = "argument-types";
                } else if let Mismatch::Binding(problem) = &mismatch
                    && !self.in_library()
                {
                    // One body of the library may serve several names.
                    error.message = format!("{callee} {problem}");
                }
            }
            (Instr::Infix { op, .. }, [_, _]) if let Some(row) = INFIX.iter().find(|row| row.0 == op) => {
                // An array operator fails on its elements, and the library's operators speak of their own types.
                let is_vague = is_incidental || mismatch == Mismatch::Operator;
                if is_vague && !operands.iter().any(Val::is_struct) {
                    let restated = self.unsupported_operator(row.1, &operands);
                    (error.code, error.message, error.help) = (restated.code, restated.message, restated.help);
                }
            }
            _ => {}
        }
        if self.in_library() && mismatch == Mismatch::Conversion {
            error.help = Some("convert it to that type first; a typed container keeps the types it began with".into());
        }
        self.note_origins(error);
    }

    fn callee_name(&mut self, callee: &Val) -> Option<String> {
        match callee {
            Val::Static(Static::Object(object)) => Some(self.host.describe(*object)),
            Val::Group(Group::Inner(Inner::Method(name)), _) => Some(format!("the method `{name}`")),
            _ => None,
        }
    }

    /// Says where each variable among the operands got its type. In a caller, only those that a callee has blamed.
    pub fn note_origins(&mut self, error: &mut Diagnostic) {
        let Some(frame) = self.users_frame().filter(|_| error.fault != Fault::Fatal) else { return };
        let program = frame.closure.program.clone();
        let at = frame.instr;
        let recent = frame.recent.clone();
        let blamed = error.blamed_arguments.replace(Vec::new());
        for operand in self.users_operands() {
            let Some(path) = self.name_of(&operand).filter(|_| !matches!(operand, Val::Static(Static::Object(_))))
            else {
                continue;
            };
            if blamed.as_ref().is_some_and(|blamed| !blamed.contains(&operand.ty().to_string())) {
                continue;
            }
            // `a.shape` has its type from `a`.
            let base = path.split(['.', '[']).next().unwrap_or(&path);
            let known =
                recent.iter().rfind(|known| *known.0 == *base && !matches!(known.1, Val::Static(Static::Object(_))));
            let (name, val) = known.map_or((&path, &operand), |known| (&known.0, &known.1));
            let subject = format!("`{name}` is {}", self.describe(val));
            let code = &program.code;
            let variable = program.variables.iter().position(|own| own == name);
            let stores = variable.map_or(Vec::new(), |variable| program.stores_reaching(at, variable));
            let mut origins = Vec::new();
            for store in stores {
                origins.push(match store.map(|store| code.location(program.instrs[store].1)) {
                    Some(place) => (format!("from line {} of `{}`", place.line, code.name), Some(place)),
                    None if variable < Some(code.argcount + code.kwonlyargcount) => {
                        error.blamed_arguments.get_or_insert_default().push(val.ty().to_string());
                        (format!("as passed to `{}`", code.name), None)
                    }
                    None => continue,
                });
            }
            origins.dedup_by(|a, b| a.0 == b.0);
            let mut notes: Vec<_> = origins.into_iter().map(|(text, at)| (format!("{subject}, {text}"), at)).collect();
            if notes.is_empty() && !error.message.contains(&subject) {
                notes.push((subject, None));
            }
            notes.retain(|note| error.origins.iter().all(|old| old.0 != note.0));
            error.origins.extend(notes);
        }
    }
}

impl Program {
    /// The assignments whose value a variable may have at an instruction. `None` is the function's start.
    fn stores_reaching(&self, at: usize, variable: usize) -> Vec<Option<usize>> {
        let Some(start) = self.blocks.iter().position(|block| block.instrs.contains(&at)) else { return Vec::new() };
        let mut pending = vec![(start, at)];
        let mut seen = vec![false; self.blocks.len()];
        let mut found = Vec::new();
        while let Some((id, end)) = pending.pop() {
            let assigns = |at: &usize| self.instrs[*at].0 == Instr::Store(variable);
            let store = (self.blocks[id].instrs.start..end).rfind(assigns);
            if store.is_some() || id == 0 {
                found.push(store);
                continue;
            }
            for (before, block) in self.blocks.iter().enumerate() {
                let leads_here = block.successors.contains(&id) || block.handler == Some(id);
                if leads_here && !std::mem::replace(&mut seen[before], true) {
                    pending.push((before, block.instrs.end));
                }
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}
