//! What the tracer has to say of a program that it can compile: its types, and its likely slips.

use crate::trace::{Entry, Tracer};
use crate::value::Val;
use crate::{Function, Group, Static, Type};
use oxjit_ir::{Kind, Layout, Location, OpKind, RemarkKind};
use std::sync::Arc;

/// The library's functions that make sense only of several elements.
const OF_WHOLE_ARRAYS: &str = "argmax argmin argsort average convolve corrcoef correlate cov cumprod cumsum dot inner \
    mean median nanmax nanmean nanmedian nanmin nanstd nansum nanvar norm percentile prod ptp quantile sort std sum \
    var vdot";

impl Tracer<'_> {
    fn wants_types(&self) -> bool {
        self.memory.notes_types && !self.in_library()
    }

    pub fn note_type(&mut self, name: &str, val: &Val) {
        if self.wants_types() && !name.starts_with('.') {
            let ty = match val {
                Val::Static(Static::Object(_)) => self.describe(val),
                _ => spelling(&val.ty()),
            };
            self.b.remark(RemarkKind::Type, format!("{name}: {ty}"));
        }
    }

    /// At the function's first line.
    pub fn note_parameter(&mut self, variable: usize, val: &Val) {
        if self.wants_types() {
            let program = self.program();
            let first = Location { line: program.code.first_line, columns: None, ..program.code.location(0) };
            let first = self.memory.sources.span(first, self.frame().caller);
            let current = std::mem::replace(&mut self.b.span, first);
            self.note_type(&program.variables[variable], val);
            self.b.span = current;
        }
    }

    /// NumPy lets `np.mean(x)` take one number, but in a `vectorize` kernel its author was thinking of the array.
    pub fn note_element_as_array(&mut self, function: &Function, args: &[Val]) {
        let in_kernel = self.memory.entry == Entry::Elementwise && self.frames.len() == 1 && !self.in_helper();
        if !in_kernel || !function.library || args.iter().any(|arg| matches!(arg, Val::Array(_))) {
            return;
        }
        let callee = &*function.code.name;
        let code = self.program().code.clone();
        let is_extreme = matches!(callee, "max" | "min") && args.len() == 1;
        if (is_extreme || OF_WHOLE_ARRAYS.split(' ').any(|name| name == callee))
            && let Some(first @ Val::Scalar(_)) = args.first()
            && let Some(name) = self.name_of(first).filter(|name| code.varnames[..code.argcount].contains(name))
        {
            let text = format!("`{callee}` is meant for a whole array, but `{name}` is one element");
            self.b.remark(RemarkKind::ElementAsArray, text);
        }
    }

    /// So that a warning of a race can name the variable. A value keeps the first name that it is read by.
    pub fn name_values(&mut self, name: &Arc<str>, val: &Val) {
        let func = &mut self.b.func;
        for leaf in val.leaves() {
            let viewed = func.def_op(leaf).filter(|op| matches!(op.kind, OpKind::View(_))).map(|view| view.array());
            let value = viewed.unwrap_or(leaf);
            if func.bits(value).is_none() && func.names.iter().all(|named| named.0 != value) {
                func.names.push((value, name.clone()));
            }
        }
    }
}

/// As a signature would have it. Python's own numbers keep Python's names.
fn spelling(ty: &Type) -> String {
    let all = |parts: &[Type], separator| parts.iter().map(spelling).collect::<Vec<_>>().join(separator);
    match ty {
        Type::Scalar { dtype, weak: true } => match dtype.kind() {
            Kind::Bool => "bool",
            Kind::Signed | Kind::Unsigned => "int",
            Kind::Float => "float",
            Kind::Complex => "complex",
        }
        .to_owned(),
        Type::Scalar { dtype, .. } => dtype.to_string(),
        Type::Array(array) => {
            let mut axes = vec![":"; array.ndim.into()];
            match (array.layout, &mut axes[..]) {
                (Layout::C, [.., unit]) | (Layout::F, [unit, ..]) => *unit = "::1",
                (_, []) => axes.push("()"),
                _ => {}
            }
            format!("{}{}[{}]", if array.writable { "" } else { "read-only " }, array.dtype, axes.join(", "))
        }
        Type::Static(Static::Str(_)) | Type::Group(Group::Text, _) => "str".to_owned(),
        Type::Group(Group::Tuple | Group::Named(..), members) => format!("tuple[{}]", all(members, ", ")),
        Type::List(item) if item.as_undecided().is_none() => format!("list[{}]", spelling(item)),
        Type::Union(variants) => all(variants, " | "),
        _ => ty.to_string(),
    }
}
