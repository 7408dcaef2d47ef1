//! A module's directives, variables and functions.

use rustc_hash::FxHashMap;

use super::scope::{Builder, Symbol};
use super::syntax::{Instruction, Operand, Parsed, Tokens, Type};
use super::{FRAME, Function, Module, Op, SHARED_SHIFT, Slot, Space, Variable, ZERO};
use crate::error::Error;
use crate::memory::reserve;
use crate::settings::{DEFAULT_SHARED, MAX_CONSTANT, MAX_LOCAL, MAX_PARAMETERS, Settings};

struct Declaration<'a> {
    name: &'a str,
    ty: Type,
    size: usize,
    align: usize,
}

struct Parser<'a, 'm> {
    tokens: Tokens<'a>,
    builder: Builder<'a>,
    next_address: &'m mut u64,
}

/// Decodes a module, with its variables from `next_address` on. An error comes with the text of the log.
pub fn parse(text: &str, settings: &Settings, next_address: &mut u64) -> Result<Module, (Error, String)> {
    let dynamic_shared = Slot { offset: 16, size: 0 };
    let module = Module { text: text.into(), shared: vec![dynamic_shared], ..Module::default() };
    let mut parser = Parser { tokens: Tokens::new(text), builder: Builder::new(module), next_address };
    let located = |parser: &Parser, message| {
        (Error::InvalidPtx, format!("{}: {message}", parser.builder.module.quote(parser.tokens.line)))
    };
    parser.header().map_err(|message| located(&parser, message))?;
    let (Module { isa, target, .. }, newest) = (&parser.builder.module, settings.newest_isa());
    if *isa > newest {
        let log = format!(
            "Unsupported .version {}.{}; current version is {}.{}",
            isa / 10,
            isa % 10,
            newest / 10,
            newest % 10
        );
        return Err((Error::UnsupportedPtxVersion, log));
    }
    if *target > settings.capability {
        return Err((Error::InvalidPtx, format!("sm_{target} is higher than the device's sm_{}", settings.capability)));
    }
    while !parser.tokens.peek().is_empty() {
        parser.item().map_err(|message| located(&parser, message))?;
    }
    link(parser.builder.module).map_err(|message| (Error::InvalidPtx, message))
}

/// Checks that every callee has a body, and that each kernel keeps to the limits.
fn link(mut module: Module) -> Parsed<Module> {
    let limit = |what: &str, used: usize, limit: u32| match used > limit as usize {
        true => Err(format!("{what} ({used:#x} bytes, {limit:#x} max)")),
        false => Ok(()),
    };
    for kernel in 0..module.functions.len() {
        if !module.functions[kernel].is_kernel {
            continue;
        }
        let (mut pending, mut seen, mut shared) = (vec![kernel], vec![false; module.functions.len()], Vec::new());
        while let Some(index) = pending.pop() {
            let function = &module.functions[index];
            if !std::mem::replace(&mut seen[index], true) {
                function.entry.ok_or_else(|| format!("Unresolved extern function '{}'", function.name))?;
                pending.extend(&function.callees);
                shared.extend(&function.shared);
            }
        }
        shared.sort_unstable();
        shared.dedup();
        module.functions[kernel].shared = shared;
        let function = &module.functions[kernel];
        let uses = |what| format!("Entry function '{}' uses too much {what}", function.name);
        limit(&uses("shared data"), module.static_shared(kernel) as usize, DEFAULT_SHARED)?;
        limit(&uses("parameter space"), function.parameter_bytes(), MAX_PARAMETERS)?;
        limit(&uses("local data"), function.frame_size, MAX_LOCAL)?;
    }
    let constant = module.variables.iter().filter(|variable| variable.constant).map(|variable| variable.size).sum();
    limit("File uses too much global constant data", constant, MAX_CONSTANT)?;
    Ok(module)
}

fn type_of(tokens: &mut Tokens) -> Parsed<Type> {
    let token = tokens.take();
    token.strip_prefix('.').and_then(Type::named).ok_or_else(|| format!("unknown type `{token}`"))
}

fn declaration<'a>(tokens: &mut Tokens<'a>) -> Parsed<Declaration<'a>> {
    let align = if tokens.eat(".align") { Some(tokens.size()?) } else { None };
    let ty = type_of(tokens)?;
    if tokens.eat(".ptr") {
        [".global", ".const", ".shared", ".local"].iter().any(|space| tokens.eat(space));
        if tokens.eat(".align") {
            tokens.size()?;
        }
    }
    let (name, mut size, align) = (tokens.name()?, ty.bytes(), align.unwrap_or(ty.bytes()));
    if tokens.eat("[") {
        size *= tokens.list("]", Tokens::size)?.first().unwrap_or(&0);
    }
    if !align.is_power_of_two() || name.contains('.') {
        return Err(format!("bad declaration of `{name}`"));
    }
    Ok(Declaration { name, ty, size, align })
}

fn parameters<'a>(tokens: &mut Tokens<'a>) -> Parsed<Vec<Declaration<'a>>> {
    if !tokens.eat("(") {
        return Ok(Vec::new());
    }
    tokens.list(")", |tokens| tokens.expect(".param").and_then(|()| declaration(tokens)))
}

impl<'a> Parser<'a, '_> {
    fn header(&mut self) -> Parsed {
        let (tokens, module) = (&mut self.tokens, &mut self.builder.module);
        tokens.expect(".version")?;
        module.isa = tokens.take().replacen('.', "", 1).parse().map_err(|_| "bad version")?;
        tokens.expect(".target")?;
        module.target = tokens.take().strip_prefix("sm_").and_then(|sm| sm.parse().ok()).ok_or("unknown target")?;
        let oldest_isa = [(90, 78), (89, 78), (87, 74), (86, 71), (80, 70), (75, 63)];
        if oldest_isa.iter().any(|&(target, isa)| module.target >= target && module.isa < isa) {
            return Err("this .version does not support this .target".into());
        }
        if tokens.eat(",") {
            tokens.expect("debug")?;
        }
        tokens.expect(".address_size")?;
        tokens.expect("64")
    }

    fn item(&mut self) -> Parsed {
        let external = self.tokens.eat(".extern");
        [".visible", ".weak", ".common"].iter().any(|linkage| self.tokens.eat(linkage));
        match self.tokens.take() {
            ".file" => self.tokens.skip_line(),
            ".section" => while !matches!(self.tokens.take(), "}" | "") {},
            kind @ (".entry" | ".func") => self.function(kind == ".entry")?,
            space @ (".global" | ".const" | ".shared") => self.variable(space, external)?,
            other => return Err(format!("unknown directive `{other}`")),
        }
        Ok(())
    }

    fn variable(&mut self, space: &str, external: bool) -> Parsed {
        let Declaration { name, ty, size, align } = declaration(&mut self.tokens)?;
        let (space, address) = if space == ".shared" {
            let shared = &mut self.builder.module.shared;
            let index = if external { 0 } else { shared.len() };
            shared.extend((!external).then_some(Slot { offset: align, size }));
            (Space::Shared, (((index + 1) << SHARED_SHIFT) + shared[index].offset) as u64)
        } else if external {
            return Err(format!("Unresolved extern variable '{name}'"));
        } else {
            let values = match self.tokens.eat("=") {
                true if self.tokens.eat("{") => self.tokens.list("}", |tokens| initial(tokens, &self.builder, ty))?,
                true => vec![initial(&mut self.tokens, &self.builder, ty)?],
                false => Vec::new(),
            };
            let initial: Vec<u8> =
                values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(ty.bytes())).collect();
            if size == 0 || initial.len() > size {
                return Err(format!("the size of `{name}` does not fit its value"));
            }
            // It is aligned as it asks to be, and no better.
            let address =
                reserve(self.next_address, (size + 2 * align) as u64).next_multiple_of(2 * align as u64) + align as u64;
            let constant = space == ".const";
            self.builder.module.variables.push(Variable { name: name.into(), constant, address, size, initial });
            (if constant { Space::Constant } else { Space::Global }, address)
        };
        self.builder.declare(name, Symbol::Place { space, base: ZERO, offset: address, size })?;
        self.tokens.expect(";")
    }

    fn function(&mut self, is_kernel: bool) -> Parsed {
        let result = parameters(&mut self.tokens)?.pop();
        let name = self.tokens.name()?;
        let index = self.builder.begin(Function { name: name.into(), is_kernel, ..Function::default() }, name)?;
        for Declaration { name, size, align, .. } in parameters(&mut self.tokens)? {
            let slot = if is_kernel {
                let offset = self.builder.function.parameter_bytes().next_multiple_of(align);
                self.builder
                    .declare(name, Symbol::Place { space: Space::Param, base: ZERO, offset: offset as u64, size })?;
                Slot { offset, size }
            } else {
                self.in_frame(name, Space::Argument, size, align)?
            };
            self.builder.function.parameters.push(slot);
        }
        if let Some(Declaration { name, size, align, .. }) = result {
            self.builder.function.result = Some(self.in_frame(name, Space::Argument, size, align)?);
        }
        let defined = loop {
            match self.tokens.take() {
                ";" => break false,
                "{" => break true,
                ".noreturn" => {}
                ".minnctapersm" | ".maxnreg" => drop(self.tokens.size()?),
                ".maxntid" => self.builder.function.max_threads = Some(self.shape()?.iter().product()),
                ".reqntid" => self.builder.function.required_block = Some(self.shape()?),
                other => return Err(format!("unknown directive `{other}`")),
            }
        };
        if defined {
            self.builder.function.entry = Some(self.builder.module.code.len());
            self.builder.module.functions[index].parameters = self.builder.function.parameters.clone();
            self.builder.module.functions[index].result = self.builder.function.result;
            self.body()?;
            self.builder.emit(Op::Return);
        }
        self.builder.end(index)
    }

    fn shape(&mut self) -> Parsed<[u32; 3]> {
        let mut shape = [self.tokens.size()? as u32, 1, 1];
        for extent in &mut shape[1..] {
            *extent = if self.tokens.eat(",") { self.tokens.size()? as u32 } else { 1 };
        }
        Ok(shape)
    }

    fn in_frame(&mut self, name: &'a str, space: Space, size: usize, align: usize) -> Parsed<Slot> {
        let function = &mut self.builder.function;
        let offset = function.frame_size.next_multiple_of(align);
        (function.frame_size, function.frame_align) = (offset + size, function.frame_align.max(align));
        self.builder.declare(name, Symbol::Place { space, base: FRAME, offset: offset as u64, size })?;
        Ok(Slot { offset, size })
    }

    fn body(&mut self) -> Parsed {
        loop {
            let token = self.tokens.take();
            self.builder.line = self.tokens.line;
            match token {
                "}" => return Ok(()),
                "{" => {
                    self.builder.scopes.push(FxHashMap::default());
                    self.body()?;
                    self.builder.scopes.pop();
                }
                ".loc" => self.tokens.skip_line(),
                ".pragma" => drop(self.tokens.list(";", |tokens| Ok(tokens.take()))?),
                ".reg" => self.registers()?,
                ".global" | ".const" | ".shared" => self.variable(token, false)?,
                ".local" | ".param" => {
                    let Declaration { name, size, align, .. } = declaration(&mut self.tokens)?;
                    self.in_frame(name, if token == ".local" { Space::Local } else { Space::Argument }, size, align)?;
                    self.tokens.expect(";")?;
                }
                "@" => {
                    let guard = (!self.tokens.eat("!"), self.tokens.name()?);
                    let opcode = self.tokens.name()?;
                    self.instruction(opcode, Some(guard))?;
                }
                "" => return Err("the function does not end".into()),
                label if self.tokens.eat(":") => match self.tokens.eat(".branchtargets") {
                    true => drop(self.builder.tables.insert(label, self.tokens.list(";", Tokens::name)?)),
                    false => self.builder.label(label)?,
                },
                opcode => self.instruction(opcode, None)?,
            }
        }
    }

    fn registers(&mut self) -> Parsed {
        let ty = type_of(&mut self.tokens)?;
        let names = self.tokens.list(";", |tokens| {
            let name = tokens.name()?;
            Ok((name, if tokens.eat("<") { tokens.list(">", Tokens::size)?.pop() } else { None }))
        })?;
        names.into_iter().try_for_each(|(name, count)| self.builder.declare_registers(name, ty, count))
    }

    fn instruction(&mut self, opcode: &'a str, guard: Option<(bool, &'a str)>) -> Parsed {
        let mut parts = opcode.split('.');
        let name = parts.next().unwrap_or_default();
        let operands = self.tokens.list(";", Tokens::operand)?;
        self.builder.instruction(Instruction { name, modifiers: parts.collect(), operands }, guard)
    }
}

/// One element of an initialiser: a number, an address, or the byte of an address that a mask picks.
fn initial(tokens: &mut Tokens, builder: &Builder, ty: Type) -> Parsed<u64> {
    let address = |name: &str| match builder.lookup(name) {
        Some(Symbol::Place { space: Space::Global | Space::Constant, offset, .. }) => Ok(offset),
        _ => Err(format!("`{name}` is not a global or constant variable")),
    };
    match tokens.operand()? {
        Operand::Name("generic") if tokens.eat("(") => {
            let base = address(tokens.name()?)?;
            tokens.expect(")")?;
            Ok(base.wrapping_add(tokens.offset()?))
        }
        Operand::Name(name) => address(name),
        Operand::Displaced(name, offset) => Ok(address(name)?.wrapping_add(offset)),
        Operand::Integer(mask @ 1..) if tokens.eat("(") => {
            let value = initial(tokens, builder, ty)?;
            tokens.expect(")").map(|()| (value & mask) >> mask.trailing_zeros())
        }
        Operand::Integer(value) if !ty.is_float() => Ok(value),
        Operand::Float(value, bits) if bits == ty.bits => Ok(value),
        _ => Err("bad initial value".into()),
    }
}
