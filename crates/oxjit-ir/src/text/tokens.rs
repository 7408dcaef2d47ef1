//! The tokens of one line of text.

/// An error's message. The parser adds the line.
pub(super) type Parsed<T> = Result<T, String>;

pub(super) struct Tokens<'a>(pub &'a str);

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-' | '+')
}

impl<'a> Tokens<'a> {
    /// What is left, without a comment.
    fn rest(&self) -> &'a str {
        let rest = self.0.trim_start();
        if rest.starts_with(';') { "" } else { rest }
    }

    pub fn is_empty(&self) -> bool {
        self.rest().is_empty()
    }

    pub fn is_at(&self, start: &str) -> bool {
        self.rest().starts_with(start)
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        match self.rest().split_whitespace().next() {
            Some(found) => Err(format!("expected {what}, but found `{found}`")),
            None => Err(format!("expected {what}, but the line ends")),
        }
    }

    pub fn end(&self) -> Parsed<()> {
        if self.is_empty() { Ok(()) } else { self.expected("the end of the line") }
    }

    /// Takes this punctuation if it is next.
    pub fn take(&mut self, mark: &str) -> bool {
        self.rest().strip_prefix(mark).map(|rest| self.0 = rest).is_some()
    }

    pub fn expect(&mut self, mark: &str) -> Parsed<()> {
        if self.take(mark) { Ok(()) } else { self.expected(&format!("`{mark}`")) }
    }

    /// A name or a number, which is empty if neither is next.
    pub fn next_word(&self) -> &'a str {
        self.rest().split(|c| !is_in_word(c)).next().unwrap_or_default()
    }

    pub fn take_word(&mut self, word: &str) -> bool {
        self.next_word() == word && self.take(word)
    }

    /// Takes the next word if `read` understands it.
    pub fn word_as<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        let word = self.next_word();
        let Some(value) = read(word).filter(|_| !word.is_empty()) else { return self.expected(what) };
        self.take(word);
        Ok(value)
    }

    pub fn word(&mut self, what: &str) -> Parsed<&'a str> {
        self.word_as(what, Some)
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        self.word_as("a number", |word| word.parse().ok())
    }

    /// The name after a sigil such as `%`, if that is next.
    pub fn name_after(&mut self, sigil: &str) -> Parsed<Option<&'a str>> {
        self.take(sigil).then(|| self.word("a name")).transpose()
    }

    pub fn name(&mut self, sigil: &str) -> Parsed<&'a str> {
        self.expect(sigil)?;
        self.word("a name")
    }

    /// In quotes, with Rust's escapes.
    pub fn string(&mut self) -> Parsed<String> {
        self.expect("\"")?;
        let mut chars = self.0.chars();
        let mut string = String::new();
        loop {
            match chars.next().ok_or("a string has no end")? {
                '"' => break,
                '\\' => string.push(escaped(&mut chars).ok_or("a string has an unknown escape")?),
                plain => string.push(plain),
            }
        }
        self.0 = chars.as_str();
        Ok(string)
    }

    pub fn optional_string(&mut self) -> Parsed<Option<String>> {
        self.is_at("\"").then(|| self.string()).transpose()
    }

    /// One item or more, with commas between.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn enclosed<T>(
        &mut self,
        [open, close]: [&str; 2],
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.expect(open)?;
        let items = if self.is_at(close) { Vec::new() } else { self.list(item)? };
        self.expect(close)?;
        Ok(items)
    }
}

fn escaped(chars: &mut std::str::Chars) -> Option<char> {
    match chars.next()? {
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        '0' => Some('\0'),
        'u' => {
            let (digits, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
            *chars = rest.chars();
            char::from_u32(u32::from_str_radix(digits, 16).ok()?)
        }
        same @ ('"' | '\'' | '\\') => Some(same),
        _ => None,
    }
}
