//! What syntax needs from Python: the builtins that it stands for, and the answers of `oxjit._frontend.language`.

use crate::Static;
use crate::trace::{Traced, Tracer};
use crate::value::Val;
use oxjit_ir::Diagnostic;

impl Tracer<'_> {
    pub fn support(&mut self, name: &str) -> Traced {
        let constant = self.host.support(name)?;
        Ok(self.constant(&constant))
    }

    /// Compiles a call.
    pub fn call_support(&mut self, name: &str, args: &[Val]) -> Traced {
        let function = self.support(name)?;
        self.call(&function, args, &[])
    }

    /// Makes a call now.
    pub fn evaluate_support(&mut self, name: &str, args: &[Val]) -> Traced {
        let Val::Static(Static::Object(function)) = self.support(name)? else {
            return Err(Diagnostic::internal(format!("`{name}` is not a function")).into());
        };
        let known: Vec<_> = args.iter().map(|arg| arg.known(&self.b)).collect();
        let constant = self.host.evaluate(function, &known)?;
        Ok(self.constant(&constant))
    }
}
