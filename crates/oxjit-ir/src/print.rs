//! The text form, for people and for tests.

use crate::{Def, End, Func, Lane, Module, OpKind, RegionId, Relax, Ty, Value};
use std::fmt::{Display, Formatter, Result};

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let lane = format!("{:?}", self.lane()).to_lowercase();
        match self {
            Ty::Scalar(_) => f.write_str(&lane),
            Ty::Vector(_, lanes) => write!(f, "{lane}x{lanes}"),
            Ty::Array(array) if array.element.parts == 1 => write!(f, "{lane}[{}d {:?}]", array.ndim, array.layout),
            Ty::Array(array) => write!(f, "{lane}*{}[{}d {:?}]", array.element.parts, array.ndim, array.layout),
        }
    }
}

impl Display for OpKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let name = match self {
            OpKind::Unary(op) => format!("{op:?}"),
            OpKind::Binary(op, relax) if *relax == Relax::default() => format!("{op:?}"),
            OpKind::Binary(op, _) => format!("{op:?}.relaxed"),
            OpKind::Compare(op) => format!("{op:?}"),
            OpKind::Cast(cast) => format!("{cast:?}"),
            OpKind::Math(function) => function.name().to_owned(),
            OpKind::Device(device) => format!("{device:?}"),
            OpKind::Check(_) => "check".to_owned(),
            OpKind::Index { wraps, .. } => if *wraps { "index.wrapping" } else { "index" }.to_owned(),
            OpKind::Extern(symbol, _) => format!("extern {symbol}"),
            OpKind::Library(operation) => {
                let forms = operation.forms.iter().map(|form| format!("{} {}", form.placement.name(), form.func));
                format!("library {} [{}]", operation.name, forms.collect::<Vec<_>>().join(", "))
            }
            OpKind::For { rank, schedule } => format!("for.{rank} {schedule:?}"),
            other => format!("{other:?}"),
        };
        f.write_str(&name.to_lowercase())
    }
}

impl Func {
    fn operands(&self, values: &[Value]) -> String {
        let operand = |&value: &Value| match (self.def(value), self.lane(value)) {
            (Def::Const(bits), Lane::Bool) => (bits != 0).to_string(),
            (Def::Const(_), Lane::F32 | Lane::F64) => format!("{:?}", self.as_float(value).unwrap_or_default()),
            (Def::Const(bits), lane) => lane.sign_extend(bits).to_string(),
            _ => value.to_string(),
        };
        values.iter().map(operand).collect::<Vec<_>>().join(", ")
    }

    fn declarations(&self, values: &[Value]) -> String {
        values.iter().map(|&value| format!("{value}: {}", self.ty(value))).collect::<Vec<_>>().join(", ")
    }

    fn print_region(&self, f: &mut Formatter<'_>, id: RegionId, indent: usize) -> Result {
        let region = &self.regions[id];
        writeln!(f, " {id}({}) {{", self.declarations(&region.params))?;
        let inner = indent + 2;
        for op in region.ops.iter().map(|&op| &self.ops[op]) {
            let equals = if op.results.is_empty() { "" } else { " = " };
            write!(
                f,
                "{:inner$}{}{equals}{}({})",
                "",
                self.declarations(&op.results),
                op.kind,
                self.operands(&op.args)
            )?;
            match op.region {
                Some(body) => self.print_region(f, body, inner)?,
                None => writeln!(f)?,
            }
        }
        match &region.end {
            End::Jump(label, values) => writeln!(f, "{:inner$}jump {label}({})", "", self.operands(values))?,
            End::Unreachable => writeln!(f, "{:inner$}unreachable", "")?,
            End::Open => writeln!(f, "{:inner$}open", "")?,
        }
        writeln!(f, "{:indent$}}}", "")
    }
}

impl Display for Func {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{:?}", self.name)?;
        self.print_region(f, self.body, 0)
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.funcs.iter().try_for_each(|(id, func)| write!(f, "{id} = {func}"))
    }
}
