//! `with`. The library's context managers have a method `__with__`, which gives the function to call at the end, or
//! for `objmode` the types of the variables that the interpreter hands back.

use crate::Static;
use crate::bytecode::{Instr, unsupported};
use crate::trace::values::display::as_keywords;
use crate::trace::{Traced, Tracer};
use crate::value::{Cell, Inner, Val};
use oxjit_ir::Diagnostic;
use std::sync::Arc;

impl Tracer<'_> {
    /// True if the block has been run.
    pub fn enter(&mut self, manager: &Val, fillers: usize, start: usize) -> Traced<bool> {
        let made = match manager {
            Val::Static(Static::Object(_)) => self.call(manager, &[], &[])?,
            _ => manager.clone(),
        };
        let Some(entered) = self.special_method(&made, "__with__")? else {
            let message = format!("{}, which compiled code cannot use in `with`", self.subject(manager));
            let help = "only `objmode`, `parallel_chunksize` and `np.errstate` can be used; put any other inside `with objmode():`";
            return Err(Diagnostic::new("unsupported-syntax", message).help(help).into());
        };
        let declared = as_keywords(&entered);
        let exit = match &declared {
            Some(declared) => self.interpret(declared, fillers, start).and_then(|()| self.support("do_nothing"))?,
            None => entered,
        };
        self.state.stack.push(exit);
        self.state.stack.extend(vec![Val::inner(Inner::Null, []); fillers]);
        if declared.is_none() {
            self.state.stack.push(Val::NONE);
        }
        Ok(declared.is_some())
    }

    fn interpret(&mut self, declared: &[(Arc<str>, Val)], fillers: usize, start: usize) -> Traced<()> {
        let program = self.program();
        let enter = self.frame().instr;
        let cells = self.frame().cells.clone();
        let body = program.withs.iter().find(|with| with.enter == enter).and_then(|with| with.body.as_ref());
        let body: Vec<_> = body.into_iter().flatten().map(|&at| program.instrs[at].0).collect();
        if body.is_empty() || body.contains(&Instr::Yield) {
            return Err(unsupported("a `return`, `break`, `continue` or `yield` inside `objmode`").into());
        }
        let successors = &program.blocks[program.block_of(enter)].successors;
        let (inside, after) = (&program.blocks[successors[0]].live, &program.blocks[successors[1]].live);
        let mut inputs = Vec::new();
        let mut outputs = Vec::new();
        for (variable, name) in program.variables.iter().enumerate() {
            let is_assigned = body.contains(&Instr::Store(variable));
            let is_read = body.contains(&Instr::Load(variable)) || body.contains(&Instr::LoadCell(variable));
            let value = match cells[variable] {
                Some(Cell::Host(..) | Cell::Captured | Cell::Itself) => continue,
                Some(Cell::Traced(cell)) => self.state.cells.get(cell),
                None => Some(&self.state.locals[variable]).filter(|_| inside[variable]),
            };
            if (is_read || is_assigned) && value.is_some_and(|value| *value != Val::Unbound) {
                inputs.push((variable, self.load(variable)?));
            }
            match declared.iter().find(|declared| declared.0 == *name) {
                Some((_, ty)) if is_assigned && (after[variable] || cells[variable].is_some()) => {
                    outputs.push((variable, ty.clone()));
                }
                None if is_assigned && after[variable] && cells[variable].is_none() => {
                    let message = format!("`{name}` is used after this block, so its type must be declared");
                    let help = format!("write `objmode({name}=\"float64\")`, with the type that it has");
                    return Err(Diagnostic::new("undeclared-type", message).help(help).into());
                }
                _ if is_assigned => self.set_variable(variable, Val::Unbound)?,
                _ => {}
            }
        }
        let name = |pair: &(usize, Val)| Val::Static(Static::Str(program.variables[pair.0].clone()));
        let vals = |pairs: &[(usize, Val)]| pairs.iter().map(|pair| pair.1.clone()).collect::<Vec<_>>();
        let objects =
            [self.frame().closure.scope, program.code.handle].map(|handle| Val::Static(Static::Object(handle)));
        let place = [start, self.state.stack.len(), fillers].map(|number| self.int(number as i64));
        let names = [&inputs, &outputs].map(|pairs| Val::tuple(pairs.iter().map(name)));
        let result = self.evaluate_support("tuple_type", &vals(&outputs))?;
        let description = [&objects[..], &place, &names, std::slice::from_ref(&result)].concat();
        let block = self.evaluate_support("interpreted_block", &description)?;
        let results = self.primitive("call_python", &[vec![block, result], vals(&inputs)].concat(), &[])?;
        let results = results.items().into_iter().flat_map(|results| results.to_vec());
        outputs.iter().zip(results).try_for_each(|(output, val)| self.store(output.0, val).map(|_| ()))
    }
}
