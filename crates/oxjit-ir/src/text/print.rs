//! From a module to text. A malformed module prints too, since that is when its text is most wanted.

use super::names::{Named, field_name};
use crate::*;
use rustc_hash::FxHashMap;
use std::fmt::{Display, Formatter, Result, Write};

struct Printer<'a> {
    module: &'a Module,
    out: String,
    handles: SecondaryMap<FuncId, String>,
    /// These are numbered in order of appearance: values and labels in each function, the others in the module.
    values: FxHashMap<Value, usize>,
    labels: FxHashMap<RegionId, usize>,
    sites: FxHashMap<&'a Site, usize>,
    spans: FxHashMap<Span, usize>,
    /// The regions that a jump names. One to its own region, or to the function's, needs no name.
    named: EntitySet<RegionId>,
    /// Where each operation's line starts.
    starts: SecondaryMap<OpId, usize>,
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let mut printer = Printer::new(self);
        writeln!(printer.out, "stage {}", self.stage)?;
        self.funcs.keys().try_for_each(|id| printer.func(id))?;
        printer.tables()?;
        f.write_str(&printer.out)
    }
}

/// An operation as its module prints it.
pub fn line_of(module: &Module, func: FuncId, op: OpId) -> String {
    let mut printer = Printer::new(module);
    // Writing to a `String` cannot fail.
    let _ = printer.func(func);
    let line = printer.out[printer.starts[op]..].lines().next().unwrap_or_default();
    // The tables' numbers would be those of this function alone.
    line.split(' ').filter(|word| !word.starts_with(['!', '#'])).collect::<Vec<_>>().join(" ")
}

fn number<K: Eq + std::hash::Hash>(numbers: &mut FxHashMap<K, usize>, key: K) -> usize {
    let next = numbers.len();
    *numbers.entry(key).or_insert(next)
}

fn in_order<K>(numbers: FxHashMap<K, usize>) -> Vec<(K, usize)> {
    let mut entries = Vec::from_iter(numbers);
    entries.sort_by_key(|entry| entry.1);
    entries
}

fn constant(func: &Func, value: Value, bits: u64) -> String {
    let ty = func.ty(value);
    let literal = match ty.lane() {
        Lane::Bool => (bits != 0).to_string(),
        Lane::F32 | Lane::F64 if func.as_float(value).is_some_and(f64::is_nan) => return format!("{bits:#x}:{ty}"),
        Lane::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        Lane::F64 => format!("{:?}", f64::from_bits(bits)),
        lane @ (Lane::I8 | Lane::I16 | Lane::I32 | Lane::I64 | Lane::Ptr | Lane::Object) => {
            lane.sign_extend(bits).to_string()
        }
    };
    if matches!(ty, Ty::BOOL | Ty::I64 | Ty::F64) { literal } else { format!("{literal}:{ty}") }
}

fn piece(piece: &Piece) -> String {
    match piece {
        Piece::Text(text) => format!("{text:?}"),
        Piece::Bool => "bool".to_owned(),
        Piece::Int => "int".to_owned(),
        Piece::UInt => "uint".to_owned(),
        Piece::Float => "float".to_owned(),
        Piece::Shape(ndim) => format!("shape.{ndim}"),
    }
}

fn arguments(arguments: &[Argument]) -> String {
    let argument = |argument: &Argument| match argument {
        Argument::Message(pieces) => format!("[{}]", pieces.iter().map(piece).collect::<Vec<_>>().join(", ")),
        Argument::Value(value) => piece(value),
        Argument::Formatted(parts) => format!("format({})", self::arguments(parts.as_flattened())),
    };
    arguments.iter().map(argument).collect::<Vec<_>>().join(", ")
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module) -> Printer<'a> {
        let mut handles = SecondaryMap::new();
        let mut seen = FxHashMap::<String, usize>::default();
        for (id, func) in &module.funcs {
            let plain = func.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let earlier = seen.entry(plain.clone()).or_default();
            handles[id] = if *earlier == 0 && !plain.is_empty() { plain } else { format!("{plain}.{earlier}") };
            *earlier += 1;
        }
        Printer {
            module,
            out: String::new(),
            handles,
            values: FxHashMap::default(),
            labels: FxHashMap::default(),
            sites: FxHashMap::default(),
            spans: FxHashMap::default(),
            named: EntitySet::new(),
            starts: SecondaryMap::new(),
        }
    }

    fn operand(&mut self, func: &Func, value: Value) -> String {
        match func.def(value) {
            Def::Const(bits) => constant(func, value, bits),
            Def::Param(_) | Def::Result(_) => format!("%{}", number(&mut self.values, value)),
        }
    }

    /// Each list starts with a space, unless it is empty.
    fn operands(&mut self, func: &Func, values: &[Value]) -> String {
        values.iter().map(|&value| format!(" {}", self.operand(func, value))).collect::<Vec<_>>().join(",")
    }

    fn declarations(&mut self, func: &Func, values: &[Value]) -> String {
        let declaration = |&value: &Value| format!("{}: {}", self.operand(func, value), func.ty(value));
        values.iter().map(declaration).collect::<Vec<_>>().join(", ")
    }

    /// A caller is numbered before what it calls.
    fn span(&mut self, span: Span) -> String {
        let Some(&(_, caller)) = self.module.sources.get(span) else { return String::new() };
        if !self.spans.contains_key(&span) {
            self.span(caller);
        }
        format!(" #{}", number(&mut self.spans, span))
    }

    fn func(&mut self, id: FuncId) -> Result {
        let func = &self.module.funcs[id];
        let Func {
            name,
            results,
            body,
            always_inline,
            shares_plain_loops,
            remarks,
            names: _,
            values: _,
            ops: _,
            regions,
        } = func;
        self.values.clear();
        self.labels.clear();
        self.named.clear();
        for region in func.nest(*body) {
            match regions[region].end {
                End::Jump(label, _) if label != region => _ = self.named.insert(label),
                End::Jump(..) | End::Open | End::Unreachable => {}
            }
        }
        write!(self.out, "\nfunc @{}", self.handles[id])?;
        if self.handles[id] != *name {
            write!(self.out, " {name:?} ")?;
        }
        let params = self.declarations(func, func.params());
        write!(self.out, "({params})")?;
        if !results.is_empty() {
            write!(self.out, " -> {}", results.iter().map(Ty::to_string).collect::<Vec<_>>().join(", "))?;
        }
        write!(self.out, "{}", if *always_inline { " always_inline" } else { "" })?;
        writeln!(self.out, "{} {{", if *shares_plain_loops { " shares_plain_loops" } else { "" })?;
        for Remark { span, kind, text } in remarks {
            let span = self.span(*span);
            writeln!(self.out, "  remark.{} {text:?}{span}", kind.word())?;
        }
        self.region(func, *body, 0)
    }

    fn region(&mut self, func: &'a Func, id: RegionId, indent: usize) -> Result {
        let region = &func.regions[id];
        let inner = indent + 2;
        for &op in &region.ops {
            write!(self.out, "{:inner$}", "")?;
            self.starts[op] = self.out.len();
            self.op(func, &func.ops[op], inner)?;
        }
        let is_defined_here = |value| func.def_op(value).map_or(region.params.contains(&value), |op| op.parent == id);
        for (value, name) in func.names.iter().filter(|named| is_defined_here(named.0)) {
            if self.values.contains_key(value) {
                let value = self.operands(func, &[*value]);
                writeln!(self.out, "{:inner$}name{value} {name:?}", "")?;
            }
        }
        let end = match &region.end {
            End::Jump(label, values) if *label == func.body => format!("return{}", self.operands(func, values)),
            End::Jump(label, values) if *label == id => format!("yield{}", self.operands(func, values)),
            End::Jump(label, values) => {
                format!("jump ^{}{}", number(&mut self.labels, *label), self.operands(func, values))
            }
            End::Unreachable => "unreachable".to_owned(),
            End::Open => "open".to_owned(),
        };
        writeln!(self.out, "{:inner$}{end}\n{:indent$}}}", "", "")
    }

    fn op(&mut self, func: &'a Func, op: &'a Op, indent: usize) -> Result {
        if !op.results.is_empty() {
            let results = self.declarations(func, &op.results);
            write!(self.out, "{results} = ")?;
        }
        match op.kind {
            OpKind::Field(field) if let Some(array) = op.args.first().and_then(|&arg| func.ty(arg).as_array()) => {
                self.out += &field_name(field, array.ndim);
            }
            OpKind::Call(callee) | OpKind::Launch(callee) | OpKind::Kernel(callee) => {
                write!(self.out, "{} @{}", op.kind, self.handles[callee])?;
            }
            OpKind::Library(ref operation) => {
                write!(self.out, "{}", op.kind)?;
                operation.funcs().try_for_each(|form| write!(self.out, " @{}", self.handles[form]))?;
            }
            _ => write!(self.out, "{}", op.kind)?,
        }
        // A region's parameters stand beside the last operands, which are their extents and first values.
        let params = op.region.map_or(&[][..], |body| &func.regions[body].params);
        let (plain, bound) = op.args.split_at(op.args.len().saturating_sub(params.len()));
        let plain = self.operands(func, plain);
        self.out += &plain;
        if let Some(body) = op.region.filter(|&body| self.named.contains(body)) {
            write!(self.out, " ^{}", number(&mut self.labels, body))?;
        }
        if op.kind.is_loop() {
            let rank = match op.kind {
                OpKind::For { rank, .. } => rank.into(),
                OpKind::Loop => 0,
                _ => params.len(),
            };
            let binding = |(at, (&param, &value)): (usize, (&Value, &Value))| {
                let sign = if at < rank { '<' } else { '=' };
                format!("{} {sign} {}", self.operand(func, param), self.operand(func, value))
            };
            let bindings: Vec<_> = params.iter().zip(bound).enumerate().map(binding).collect();
            write!(self.out, " ({})", bindings.join(", "))?;
        }
        if let OpKind::Check(site) | OpKind::Index { check: Some(site), .. } = &op.kind {
            write!(self.out, " !{}", number(&mut self.sites, &**site))?;
        }
        let span = self.span(op.span);
        let Some(body) = op.region else { return writeln!(self.out, "{span}") };
        writeln!(self.out, "{span} {{")?;
        self.region(func, body, indent)
    }

    fn tables(&mut self) -> Result {
        if !self.sites.is_empty() {
            writeln!(self.out)?;
        }
        for (site, number) in in_order(std::mem::take(&mut self.sites)) {
            let exception = match site.exception {
                Exception::Builtin(name) => name.to_owned(),
                Exception::Host(class) => format!("host.{class}"),
                Exception::Interrupt => "interrupt".to_owned(),
            };
            writeln!(self.out, "!{number} = {exception}({})", arguments(&site.arguments))?;
        }
        if !self.spans.is_empty() {
            writeln!(self.out)?;
        }
        let mut source = None;
        for (span, number) in in_order(self.spans.clone()) {
            let Some((Location { file, function, line, columns }, caller)) = self.module.sources.get(span) else {
                continue;
            };
            if source.replace((file, function)) != Some((file, function)) {
                writeln!(self.out, "source {file:?} {function:?}")?;
            }
            write!(self.out, "#{number} = {line}")?;
            if let Some((start, end)) = columns {
                write!(self.out, ":{start}:{end}")?;
            }
            let caller = self.span(*caller);
            writeln!(self.out, "{}{caller}", if caller.is_empty() { "" } else { " from" })?;
        }
        Ok(())
    }
}
