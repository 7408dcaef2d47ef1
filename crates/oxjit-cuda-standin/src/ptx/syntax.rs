//! Tokens, types, operands and the parts of an instruction.

pub type Parsed<T = ()> = Result<T, String>;

pub struct Tokens<'a> {
    rest: &'a str,
    next: &'a str,
    next_line: u32,
    /// The line of the token last taken.
    pub line: u32,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Tokens { rest: text, next: "", next_line: 1, line: 1 };
        tokens.take();
        tokens
    }

    fn advance(&mut self, len: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(len);
        self.next_line += taken.bytes().filter(|&byte| byte == b'\n').count() as u32;
        taken
    }

    /// The next token, which is empty at the end.
    pub fn peek(&self) -> &'a str {
        self.next
    }

    pub fn take(&mut self) -> &'a str {
        self.line = self.next_line;
        let word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$' | '%' | '.');
        let token = loop {
            let rest = self.rest;
            let through = |end: &str| rest[1..].find(end).map_or(rest.len(), |at| 1 + at + end.len());
            match rest.as_bytes() {
                [] => break "",
                [b'/', b'/', ..] => self.advance(through("\n")),
                [b'/', b'*', ..] => self.advance(through("*/")),
                [byte, ..] if byte.is_ascii_whitespace() => self.advance(1),
                [b'"', ..] => break self.advance(through("\"")),
                _ => break self.advance(rest.find(|c| !word(c)).unwrap_or(rest.len()).max(rest.ceil_char_boundary(1))),
            };
        };
        std::mem::replace(&mut self.next, token)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.next == token && !self.take().is_empty()
    }

    pub fn expect(&mut self, token: &str) -> Parsed {
        let found = self.take();
        if found == token { Ok(()) } else { Err(format!("expected `{token}`, found `{found}`")) }
    }

    pub fn skip_line(&mut self) {
        while self.next_line == self.line && !self.take().is_empty() {}
    }

    pub fn name(&mut self) -> Parsed<&'a str> {
        let token = self.take();
        let valid = token.starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '$' | '%'));
        if valid { Ok(token) } else { Err(format!("expected a name, found `{token}`")) }
    }

    pub fn integer(&mut self) -> Parsed<u64> {
        let negative = self.eat("-");
        let token = self.take();
        let digits = token.strip_suffix('U').unwrap_or(token);
        let value = match digits.split_at_checked(2) {
            Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16),
            Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2),
            _ => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
        };
        let value = value.map_err(|_| format!("expected an integer, found `{token}`"))?;
        Ok(if negative { value.wrapping_neg() } else { value })
    }

    pub fn size(&mut self) -> Parsed<usize> {
        u32::try_from(self.integer()?).map(|size| size as usize).map_err(|_| "the size is out of range".into())
    }

    /// Items between commas, up to and including `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn offset(&mut self) -> Parsed<u64> {
        if self.eat("+") || self.next == "-" { self.integer() } else { Ok(0) }
    }

    pub fn operand(&mut self) -> Parsed<Operand<'a>> {
        let hex = |token: &str| u64::from_str_radix(&token[2..], 16).map_err(|_| format!("bad number `{token}`"));
        Ok(match self.next.as_bytes() {
            b"{" | b"(" => {
                let close = if self.take() == "{" { "}" } else { ")" };
                Operand::List(self.list(close, Self::operand)?)
            }
            b"[" => {
                self.take();
                let address = match self.operand()? {
                    Operand::Name(name) => Operand::Memory(Some(name), 0),
                    Operand::Displaced(name, offset) => Operand::Memory(Some(name), offset),
                    Operand::Integer(address) => Operand::Memory(None, address),
                    _ => return Err("bad address".into()),
                };
                self.expect("]").map(|()| address)?
            }
            b"!" => Operand::Not(self.expect("!").and_then(|()| self.name())?),
            [b'0', b'f' | b'F', digits @ ..] if digits.len() == 8 => Operand::Float(hex(self.take())?, 32),
            [b'0', b'd' | b'D', digits @ ..] if digits.len() == 16 => Operand::Float(hex(self.take())?, 64),
            [b'-' | b'0'..=b'9', ..] => Operand::Integer(self.integer()?),
            _ => match self.name()? {
                name if self.eat("|") => Operand::Pair(name, self.name()?),
                name if matches!(self.next, "+" | "-") => Operand::Displaced(name, self.offset()?),
                name => Operand::Name(name),
            },
        })
    }
}

#[derive(Clone)]
pub enum Operand<'a> {
    Name(&'a str),
    Displaced(&'a str, u64),
    Not(&'a str),
    Pair(&'a str, &'a str),
    Integer(u64),
    /// The bits and their number.
    Float(u64, u64),
    List(Vec<Operand<'a>>),
    Memory(Option<&'a str>, u64),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    /// One of `b`, `u`, `s`, `f`, and `p` for a predicate.
    pub class: char,
    pub bits: u64,
}

pub const PRED: Type = Type { class: 'p', bits: 1 };
pub const U32: Type = Type { class: 'u', bits: 32 };

impl Type {
    pub fn named(name: &str) -> Option<Type> {
        let (class, bits) = match name.split_at_checked(1)? {
            ("p", "red") => return Some(PRED),
            ("b" | "u" | "s", bits @ "8") | ("b" | "u" | "s" | "f", bits @ ("16" | "32" | "64")) => {
                (name.chars().next()?, bits.parse().ok()?)
            }
            _ => return None,
        };
        Some(Type { class, bits })
    }

    pub fn is_signed(self) -> bool {
        self.class == 's'
    }

    pub fn is_float(self) -> bool {
        self.class == 'f'
    }

    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }
}

/// Decoding takes the modifiers that it understands. Any that are left make the instruction unknown.
pub struct Instruction<'a> {
    pub name: &'a str,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

impl<'a> Instruction<'a> {
    /// Takes one of the space-separated `choices`.
    pub fn pick(&mut self, choices: &str) -> Option<&'a str> {
        let at = self.modifiers.iter().position(|modifier| choices.split(' ').any(|choice| choice == *modifier))?;
        Some(self.modifiers.remove(at))
    }

    pub fn need(&mut self, choices: &str) -> Parsed<&'a str> {
        self.pick(choices).ok_or_else(|| format!("`{}` needs one of the modifiers: {choices}", self.name))
    }

    pub fn flag(&mut self, modifier: &str) -> bool {
        self.pick(modifier).is_some()
    }

    /// Takes the first type, which must be one of `choices`.
    pub fn ty(&mut self, choices: &str) -> Parsed<Type> {
        Type::named(self.need(choices)?).ok_or_else(|| "unknown type".into())
    }

    pub fn is_float(&self) -> bool {
        self.modifiers.iter().any(|modifier| Type::named(modifier).is_some_and(Type::is_float))
    }

    pub fn operands<const N: usize>(&mut self) -> Parsed<[Operand<'a>; N]> {
        std::mem::take(&mut self.operands).try_into().map_err(|_| format!("`{}` takes {N} operands here", self.name))
    }
}
