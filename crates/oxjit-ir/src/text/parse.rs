//! From text to a module, exactly as written: nothing is folded, and types are left to the verifier.

use super::names::{Details, Named, operation};
use super::tokens::{Parsed, Tokens};
use crate::*;
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    /// From 1.
    pub line: usize,
    pub message: String,
}

impl std::fmt::Display for ParseError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for ParseError {}

impl std::str::FromStr for Module {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Module, ParseError> {
        parse(text, SourceMap::default())
    }
}

/// The module as read back from its text, which must be the same again. Its spans keep their numbers.
pub fn reparse(module: &Module) -> Result<Module, ParseError> {
    let text = module.to_string();
    let read = parse(&text, module.sources.clone())?;
    let again = read.to_string();
    if again == text {
        return Ok(read);
    }
    let same = text.lines().zip(again.lines()).take_while(|pair| pair.0 == pair.1).count();
    Err(ParseError { line: same + 1, message: format!("reads back as `{}`", again.lines().nth(same).unwrap_or("")) })
}

fn parse(text: &str, sources: SourceMap) -> Result<Module, ParseError> {
    let lines = (1..).zip(text.lines().map(Tokens)).filter(|line| !line.1.is_empty());
    let at = |line| move |message| ParseError { line, message };
    // Bodies refer to what is declared after them, so they are read last.
    let mut declared = Declared { module: Module { sources, ..Module::default() }, ..Declared::default() };
    let mut bodies = Vec::new();
    for (line, mut tokens) in lines {
        if !declared.line(&mut tokens).map_err(at(line))? {
            bodies.push((line, tokens));
        }
    }
    let mut funcs = PrimaryMap::new();
    let mut bodies = bodies.into_iter();
    while let Some((first, mut tokens)) = bodies.next() {
        let mut body = Body::new(&declared, &mut tokens).map_err(at(first))?;
        while !body.open.is_empty() {
            let (line, mut tokens) = bodies.next().ok_or_else(|| at(first)("this function has no `}`".to_owned()))?;
            body.line(&mut tokens).map_err(at(line))?;
        }
        funcs.push(body.func);
    }
    Ok(Module { funcs, ..declared.module })
}

/// Names, each with what it stands for.
struct Names<'a, T>(FxHashMap<&'a str, T>);

impl<T> Default for Names<'_, T> {
    fn default() -> Self {
        Names(FxHashMap::default())
    }
}

impl<'a, T: Clone> Names<'a, T> {
    fn define(&mut self, sigil: &str, name: &'a str, value: T) -> Parsed<()> {
        self.0.insert(name, value).map_or(Ok(()), |_| Err(format!("{sigil}{name} is defined twice")))
    }

    /// What the next token stands for, if it has this sigil.
    fn take(&self, sigil: &str, tokens: &mut Tokens) -> Parsed<Option<T>> {
        let Some(name) = tokens.name_after(sigil)? else { return Ok(None) };
        self.0.get(name).cloned().map(Some).ok_or_else(|| format!("{sigil}{name} is not defined"))
    }
}

/// All that is outside the functions' bodies.
#[derive(Default)]
struct Declared<'a> {
    module: Module,
    funcs: Names<'a, FuncId>,
    results: PrimaryMap<FuncId, Vec<Ty>>,
    sites: Names<'a, Arc<Site>>,
    spans: Names<'a, Span>,
    /// The file and the function of the locations that follow.
    source: Option<(Arc<str>, Arc<str>)>,
}

impl<'a> Declared<'a> {
    /// False for a line that belongs to a function.
    fn line(&mut self, tokens: &mut Tokens<'a>) -> Parsed<bool> {
        if tokens.take_word("stage") {
            self.module.stage = tokens.word_as("`array`, `address` or `vector`", Stage::from_word)?;
        } else if tokens.take_word("source") {
            self.source = Some((tokens.string()?.into(), tokens.string()?.into()));
        } else if let Some(name) = tokens.name_after("!")? {
            tokens.expect("=")?;
            self.sites.define("!", name, Arc::new(site(tokens)?))?;
        } else if let Some(name) = tokens.name_after("#")? {
            tokens.expect("=")?;
            let span = self.location(tokens)?;
            self.spans.define("#", name, span)?;
        } else {
            if tokens.next_word() == "func" {
                let header = Header::read(&mut Tokens(tokens.0))?;
                self.funcs.define("@", header.handle, self.results.push(header.results))?;
            }
            return Ok(false);
        }
        tokens.end().map(|()| true)
    }

    fn location(&mut self, tokens: &mut Tokens) -> Parsed<Span> {
        let (file, function) = self.source.clone().ok_or("a location needs a `source` line before it")?;
        let line = tokens.number()?;
        let mut columns = None;
        if tokens.take(":") {
            let start = tokens.number()?;
            tokens.expect(":")?;
            columns = Some((start, tokens.number()?));
        }
        let mut caller = Span::default();
        if tokens.take_word("from") {
            caller = self.spans.take("#", tokens)?.map_or_else(|| tokens.expected("a location"), Ok)?;
        }
        Ok(self.module.sources.span(Location { file, function, line, columns }, caller))
    }
}

fn site(tokens: &mut Tokens) -> Parsed<Site> {
    let exception = tokens.word_as("an exception", |word| match word.strip_prefix("host.") {
        Some(class) => class.parse().ok().map(Exception::Host),
        None if word == "interrupt" => Some(Exception::Interrupt),
        // The compiler's own names are literals. Only tests and debugging read text, so these few may stay for good.
        None => Some(Exception::Builtin(word.to_owned().leak())),
    })?;
    Ok(Site { exception, arguments: tokens.enclosed(["(", ")"], argument)? })
}

fn argument(tokens: &mut Tokens) -> Parsed<Argument> {
    if tokens.is_at("[") {
        return tokens.enclosed(["[", "]"], piece).map(Argument::Message);
    }
    if !tokens.take_word("format") {
        return piece(tokens).map(Argument::Value);
    }
    match tokens.enclosed(["(", ")"], argument)?.as_chunks() {
        (parts, []) => Ok(Argument::Formatted(parts.to_vec())),
        _ => Err("each part of a `format` needs a specification after it".to_owned()),
    }
}

fn piece(tokens: &mut Tokens) -> Parsed<Piece> {
    if let Some(text) = tokens.optional_string()? {
        return Ok(Piece::Text(text));
    }
    tokens.word_as("a part of a message", |word| match word {
        "bool" => Some(Piece::Bool),
        "int" => Some(Piece::Int),
        "uint" => Some(Piece::UInt),
        "float" => Some(Piece::Float),
        _ => word.strip_prefix("shape.")?.parse().ok().map(Piece::Shape),
    })
}

fn ty(tokens: &mut Tokens) -> Parsed<Ty> {
    let ty = tokens.word_as("a type", |word| match word.split_once('x') {
        Some((lane, lanes)) => Some(Ty::Vector(Lane::from_word(lane)?, lanes.parse().ok()?)),
        None => Lane::from_word(word).map(Ty::Scalar),
    })?;
    if ty.is_vector() || !(tokens.is_at("*") || tokens.is_at("[")) {
        return Ok(ty);
    }
    let parts = if tokens.take("*") { tokens.number()? } else { 1 };
    tokens.expect("[")?;
    let ndim = tokens.word_as("a rank such as `2d`", |word| word.strip_suffix('d')?.parse().ok())?;
    let layout = if tokens.take_word("c") {
        Layout::C
    } else if tokens.take_word("f") {
        Layout::F
    } else {
        Layout::Any
    };
    tokens.expect("]")?;
    Ok(Ty::Array(ArrayTy { element: Element { lane: ty.lane(), parts }, ndim, layout }))
}

fn constant(tokens: &mut Tokens) -> Parsed<(Ty, u64)> {
    let literal = tokens.word("an operand")?;
    let ty = match literal {
        _ if tokens.take(":") => ty(tokens)?,
        "true" | "false" => Ty::BOOL,
        _ if literal.starts_with("0x") || literal.parse::<i128>().is_ok() => Ty::I64,
        _ => Ty::F64,
    };
    let lane = ty.lane();
    let bits = match (literal.strip_prefix("0x"), lane) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= lane.mask()),
        (None, Lane::Bool) => literal.parse::<bool>().ok().map(u64::from),
        (None, Lane::F32) => literal.parse::<f32>().ok().map(|float| float.to_bits().into()),
        (None, Lane::F64) => literal.parse().ok().map(f64::to_bits),
        (None, Lane::I8 | Lane::I16 | Lane::I32 | Lane::I64 | Lane::Ptr | Lane::Object) => {
            let range = -(1 << (lane.bits() - 1))..=i128::from(lane.mask());
            literal.parse().ok().filter(|integer| range.contains(integer)).map(|integer| integer as u64 & lane.mask())
        }
    };
    Ok((ty, bits.ok_or_else(|| format!("`{literal}` is not a constant of type {ty}"))?))
}

/// A function's first line.
struct Header<'a> {
    handle: &'a str,
    name: Option<String>,
    params: Vec<(&'a str, Ty)>,
    results: Vec<Ty>,
    always_inline: bool,
    shares_plain_loops: bool,
}

impl<'a> Header<'a> {
    fn read(tokens: &mut Tokens<'a>) -> Parsed<Header<'a>> {
        tokens.word_as("`func`", |word| (word == "func").then_some(()))?;
        let handle = tokens.name("@")?;
        let name = tokens.optional_string()?;
        let params = tokens.enclosed(["(", ")"], |tokens| {
            let name = tokens.name("%")?;
            tokens.expect(":")?;
            Ok((name, ty(tokens)?))
        })?;
        let results = if tokens.take("->") { tokens.list(ty)? } else { Vec::new() };
        let always_inline = tokens.take_word("always_inline");
        let shares_plain_loops = tokens.take_word("shares_plain_loops");
        tokens.expect("{")?;
        tokens.end()?;
        Ok(Header { handle, name, params, results, always_inline, shares_plain_loops })
    }
}

/// A region that is being read.
struct Open<'a> {
    region: RegionId,
    label: Option<&'a str>,
    /// The names that end with it, so that another region may use them again.
    names: Vec<&'a str>,
    /// Its operation's results, whose names start when it ends.
    results: Vec<(&'a str, Value)>,
}

/// `%i < extent` or `%x = initial`, in a loop's first line.
struct Binding<'a> {
    name: &'a str,
    is_index: bool,
    operand: Value,
}

struct Body<'a, 'd> {
    declared: &'d Declared<'a>,
    func: Func,
    open: Vec<Open<'a>>,
    values: Names<'a, Value>,
    constants: FxHashMap<(Ty, u64), Value>,
}

impl<'a, 'd> Body<'a, 'd> {
    fn new(declared: &'d Declared<'a>, tokens: &mut Tokens<'a>) -> Parsed<Body<'a, 'd>> {
        let Header { handle, name, params, results, always_inline, shares_plain_loops } = Header::read(tokens)?;
        let func = Func { results, always_inline, shares_plain_loops, ..Func::new(name.as_deref().unwrap_or(handle)) };
        let open = vec![Open { region: func.body, label: None, names: Vec::new(), results: Vec::new() }];
        let mut body = Body { declared, func, open, values: Names::default(), constants: FxHashMap::default() };
        params.into_iter().try_for_each(|(name, ty)| body.param(name, ty))?;
        Ok(body)
    }

    fn current(&self) -> RegionId {
        self.open[self.open.len() - 1].region
    }

    fn define(&mut self, name: &'a str, value: Value) -> Parsed<()> {
        if let Some(open) = self.open.last_mut() {
            open.names.push(name);
        }
        self.values.define("%", name, value)
    }

    fn param(&mut self, name: &'a str, ty: Ty) -> Parsed<()> {
        let region = self.current();
        let value = self.func.values.push((ty, Def::Param(region)));
        self.func.regions[region].params.push(value);
        self.define(name, value)
    }

    fn operand(&mut self, tokens: &mut Tokens) -> Parsed<Value> {
        if let Some(value) = self.values.take("%", tokens)? {
            return Ok(value);
        }
        let (ty, bits) = constant(tokens)?;
        Ok(*self.constants.entry((ty, bits)).or_insert_with(|| self.func.values.push((ty, Def::Const(bits)))))
    }

    fn operands(&mut self, tokens: &mut Tokens) -> Parsed<Values> {
        if !tokens.is_at("%") && tokens.next_word().is_empty() {
            return Ok(Values::new());
        }
        tokens.list(|tokens| self.operand(tokens)).map(Values::from)
    }

    fn line(&mut self, tokens: &mut Tokens<'a>) -> Parsed<()> {
        let region = self.current();
        if self.func.regions[region].end != End::Open {
            tokens.expect("}")?;
            self.close()?;
        } else if let Some(end) = self.end(tokens)? {
            self.func.regions[region].end = end;
        } else if tokens.is_at("}") {
            return tokens.expected("`yield`, `jump`, `return` or `unreachable`");
        } else if tokens.take_word("name") {
            let value = self.operand(tokens)?;
            self.func.names.push((value, tokens.string()?.into()));
        } else if tokens.take("remark.") {
            let kind = tokens.word_as("a kind of remark", RemarkKind::from_word)?;
            let text = tokens.string()?;
            let span = self.declared.spans.take("#", tokens)?.unwrap_or_default();
            self.func.remarks.push(Remark::new(span, kind, text));
        } else {
            self.op(tokens)?;
        }
        tokens.end()
    }

    fn close(&mut self) -> Parsed<()> {
        let Some(Open { names, results, .. }) = self.open.pop() else { return Ok(()) };
        names.iter().for_each(|name| _ = self.values.0.remove(name));
        results.into_iter().try_for_each(|(name, value)| self.define(name, value))
    }

    fn end(&mut self, tokens: &mut Tokens) -> Parsed<Option<End>> {
        let label = if tokens.take_word("return") {
            self.func.body
        } else if tokens.take_word("yield") {
            self.current()
        } else if tokens.take_word("jump") {
            let label = tokens.name("^")?;
            let open = self.open.iter().rfind(|open| open.label == Some(label));
            open.ok_or_else(|| format!("^{label} is not a region around this line"))?.region
        } else {
            return Ok(tokens.take_word("unreachable").then_some(End::Unreachable));
        };
        Ok(Some(End::Jump(label, self.operands(tokens)?)))
    }

    fn binding(&mut self, tokens: &mut Tokens<'a>) -> Parsed<Binding<'a>> {
        let name = tokens.name("%")?;
        let is_index = tokens.take("<");
        if !is_index {
            tokens.expect("=")?;
        }
        Ok(Binding { name, is_index, operand: self.operand(tokens)? })
    }

    fn op(&mut self, tokens: &mut Tokens<'a>) -> Parsed<()> {
        let mut declarations = Vec::new();
        if tokens.is_at("%") {
            declarations =
                tokens.list(|tokens| Ok((tokens.name("%")?, tokens.take(":").then(|| ty(tokens)).transpose()?)))?;
            tokens.expect("=")?;
        }
        let name = tokens.word("an operation")?;
        let string = tokens.optional_string()?.map(Arc::from);
        let callees = std::iter::from_fn(|| self.declared.funcs.take("@", tokens).transpose());
        let callees = callees.collect::<Parsed<Vec<_>>>()?.into_iter();
        let mut args = self.operands(tokens)?;
        let label = tokens.name_after("^")?;
        let bindings = if tokens.is_at("(") { tokens.enclosed(["(", ")"], |t| self.binding(t))? } else { Vec::new() };
        let site = self.declared.sites.take("!", tokens)?;
        let span = self.declared.spans.take("#", tokens)?.unwrap_or_default();
        let has_region = tokens.take("{");
        if !has_region && (label.is_some() || !bindings.is_empty()) {
            return tokens.expected("`{`");
        }
        if !bindings.is_sorted_by_key(|binding| !binding.is_index) {
            return Err("a loop's indices come before what it carries".to_owned());
        }
        let rank = bindings.iter().filter(|binding| binding.is_index).count();
        let rank = rank.try_into().map_err(|_| "a loop has too many indices")?;
        args.extend(bindings.iter().map(|binding| binding.operand));
        let ndim = args.first().and_then(|&arg| self.func.ty(arg).as_array()).map(|array| array.ndim);
        let mut details = Details { string, callees, site, ndim, rank };
        let kind = operation(name, &mut details)
            .filter(|_| details.string.is_none() && details.callees.len() == 0 && details.site.is_none())
            .ok_or_else(|| format!("`{name}` is not an operation, or is not written like this"))?;

        let id = self.func.ops.next_key();
        let mut results = Vec::new();
        for (at, (name, ty)) in declarations.into_iter().enumerate() {
            let ty = ty.or_else(|| self.implied(&kind, &args, at)).ok_or_else(|| format!("%{name} needs a type"))?;
            results.push((name, self.func.values.push((ty, Def::Result(id)))));
        }
        let parent = self.current();
        let region = has_region.then(|| self.func.regions.push(Region::default()));
        self.func.ops.push(Op { kind, args, results: results.iter().map(|r| r.1).collect(), region, parent, span });
        self.func.regions[parent].ops.push(id);
        let Some(region) = region else {
            return results.into_iter().try_for_each(|(name, value)| self.define(name, value));
        };
        self.open.push(Open { region, label, names: Vec::new(), results });
        bindings.into_iter().try_for_each(|binding| self.param(binding.name, self.func.ty(binding.operand)))
    }

    /// The type of a result that the text leaves out.
    fn implied(&self, kind: &OpKind, args: &[Value], at: usize) -> Option<Ty> {
        let arg = |at: usize| args.get(at).map(|&arg| self.func.ty(arg));
        match *kind {
            OpKind::Unary(_) | OpKind::Binary(..) | OpKind::Fma | OpKind::Math(_) | OpKind::Unlikely => arg(0),
            OpKind::Compare(_) => Some(arg(0)?.with_lane(Lane::Bool)),
            OpKind::Select => arg(1),
            OpKind::Atomic(_) => arg(2),
            OpKind::Reduce(_) | OpKind::Load => Some(Ty::Scalar(arg(0)?.lane())),
            OpKind::Field(field) => arg(0)?.as_array()?.fields().nth(field.into()),
            OpKind::Index { .. } | OpKind::Kernel(_) | OpKind::Device(Device::Register(_) | Device::Collective(_)) => {
                Some(Ty::I64)
            }
            OpKind::Offset | OpKind::Stack(_) | OpKind::Slot(_) => Some(Ty::PTR),
            OpKind::Device(Device::Shared(..) | Device::DynamicShared | Device::Promise { .. }) => Some(Ty::PTR),
            OpKind::Allocate { .. } => [Ty::OBJECT, Ty::PTR].get(at).copied(),
            OpKind::Call(callee) => self.declared.results[callee].get(at).copied(),
            OpKind::Library(ref operation) => self.declared.results[operation.funcs().next()?].get(at).copied(),
            OpKind::For { schedule: Schedule::Fast { .. }, .. } => arg(at),
            OpKind::For { rank, .. } => arg(usize::from(rank) + at),
            // These have no result, or one whose type must be written. A new operation also needs a spelling in
            // `names.rs`.
            OpKind::Shuffle(_) => None,
            OpKind::Cast(_) | OpKind::Check(_) | OpKind::Splat | OpKind::Iota | OpKind::Alloc { .. } => None,
            OpKind::Assemble | OpKind::View(_) | OpKind::Restride | OpKind::Store | OpKind::Map { .. } => None,
            OpKind::Fill { .. } | OpKind::Read | OpKind::Write | OpKind::Symbol(_) | OpKind::Keep => None,
            OpKind::Extern(_) | OpKind::Launch(_) | OpKind::Poll | OpKind::Scope | OpKind::If | OpKind::Loop => None,
            OpKind::Device(Device::Fence(_) | Device::Sleep | Device::Print(_)) => None,
        }
    }
}
