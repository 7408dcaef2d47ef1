//! Python's format specifications.

/// No sensible field is wider, and a mistaken width must not exhaust memory.
const WIDEST: usize = 60_000;

pub enum Number {
    Integer(i128),
    Float(f64),
}

struct Spec {
    fill: u32,
    align: Option<u8>,
    sign: Option<u8>,
    no_negative_zero: bool,
    alternate: bool,
    zeros: bool,
    width: usize,
    grouping: Option<u8>,
    precision: Option<usize>,
    kind: Option<u8>,
}

fn take(rest: &mut &[u32], choices: &str) -> Option<u8> {
    let first = u8::try_from(*rest.first()?).ok().filter(|first| choices.as_bytes().contains(first))?;
    *rest = &rest[1..];
    Some(first)
}

fn take_count(rest: &mut &[u32]) -> Option<usize> {
    let digits = std::iter::from_fn(|| take(rest, "0123456789")).map(|digit| usize::from(digit - b'0'));
    digits.reduce(|count, digit| count.saturating_mul(10).saturating_add(digit))
}

impl Spec {
    fn parse(spec: &[u32]) -> Option<Spec> {
        let fill = spec.first().copied().filter(|_| take(&mut &spec[1..], "<>=^").is_some());
        let rest = &mut &spec[usize::from(fill.is_some())..];
        let (align, sign) = (take(rest, "<>=^"), take(rest, "+- "));
        let [no_negative_zero, alternate] = ["z", "#"].map(|flag| take(rest, flag).is_some());
        let zeros = fill.is_none() && take(rest, "0").is_some();
        let (width, grouping) = (take_count(rest).unwrap_or(0), take(rest, ",_"));
        let precision = if take(rest, ".").is_some() { Some(take_count(rest)?) } else { None };
        let (kind, fill) = (take(rest, "bcdeEfFgGnosxX%"), fill.unwrap_or(if zeros { b'0' } else { b' ' }.into()));
        let spec = Spec { fill, align, sign, no_negative_zero, alternate, zeros, width, grouping, precision, kind };
        (rest.is_empty() && width.max(precision.unwrap_or(0)) <= WIDEST).then_some(spec)
    }

    fn pad(&self, align: u8, prefix: &str, body: &[u32]) -> Vec<u32> {
        let room = self.width.saturating_sub(prefix.len() + body.len());
        let (before, inside) = match align {
            b'<' => (0, 0),
            b'^' => (room / 2, 0),
            b'=' => (0, room),
            _ => (room, 0),
        };
        let fill = |count| std::iter::repeat_n(self.fill, count);
        let start = fill(before).chain(prefix.bytes().map(u32::from)).chain(fill(inside));
        start.chain(body.iter().copied()).chain(fill(room - before - inside)).collect()
    }

    /// `digits` are those before the point, which are grouped by `run`, and `rest` is what follows them.
    fn finish(&self, is_negative: bool, base: &str, digits: &str, rest: &str, run: usize) -> Vec<u32> {
        let sign = if is_negative { Some(b'-') } else { self.sign.filter(|&sign| sign != b'-') };
        let prefix: String = sign.into_iter().map(char::from).chain(base.chars()).collect();
        let align = self.align.unwrap_or(if self.zeros { b'=' } else { b'>' });
        let is_zero_padded = align == b'=' && self.fill == u32::from(b'0') && !digits.is_empty();
        let least = if is_zero_padded { self.width.saturating_sub(prefix.len() + rest.len()) } else { 0 };
        let (mut body, mut from_last) = (Vec::new(), digits.bytes().rev());
        for place in 0.. {
            let Some(digit) = from_last.next().or((body.len() < least).then_some(b'0')) else { break };
            body.extend(self.grouping.filter(|_| place > 0 && place % run == 0));
            body.push(digit);
        }
        self.pad(align, &prefix, &body.into_iter().rev().chain(rest.bytes()).map(u32::from).collect::<Vec<_>>())
    }

    fn integer(&self, value: i128) -> Option<Vec<u32>> {
        let magnitude = value.unsigned_abs();
        let (base, digits) = match self.kind.unwrap_or(b'd') {
            b'e' | b'E' | b'f' | b'F' | b'g' | b'G' | b'%' => return self.float(value as f64),
            _ if self.precision.is_some() || self.no_negative_zero => return None,
            b'd' | b'n' => ("", magnitude.to_string()),
            _ if self.grouping == Some(b',') => return None,
            b'b' => ("0b", format!("{magnitude:b}")),
            b'o' => ("0o", format!("{magnitude:o}")),
            b'x' => ("0x", format!("{magnitude:x}")),
            b'X' => ("0X", format!("{magnitude:X}")),
            b'c' if (0..0x11_0000).contains(&value) => {
                return Some(self.pad(self.align.unwrap_or(b'>'), "", &[value as u32]));
            }
            _ => return None,
        };
        Some(self.finish(
            value < 0,
            if self.alternate { base } else { "" },
            &digits,
            "",
            if base.is_empty() { 3 } else { 4 },
        ))
    }

    fn float(&self, value: f64) -> Option<Vec<u32>> {
        let kind = self.kind.map(|kind| kind.to_ascii_lowercase());
        let (x, places) = (value.abs() * if kind == Some(b'%') { 100.0 } else { 1.0 }, self.precision.unwrap_or(6));
        let (mut mantissa, exponent) = match kind {
            Some(b'b' | b'c' | b'd' | b'o' | b's' | b'x') => return None,
            _ if !x.is_finite() => (if x.is_nan() { "nan" } else { "inf" }.to_owned(), None),
            Some(b'f' | b'%') => (format!("{x:.places$}"), None),
            Some(b'e') => split_exponent(&format!("{x:.places$e}")),
            None if self.precision.is_none() => split_exponent(&format!("{x:?}")),
            _ => self.general(x, places.max(1)),
        };
        if x.is_finite() && self.alternate && !mantissa.contains('.') {
            mantissa.push('.');
        }
        let is_zero = mantissa.bytes().all(|digit| matches!(digit, b'0' | b'.'));
        let is_negative = value.is_sign_negative() && !x.is_nan() && !(self.no_negative_zero && is_zero);
        let mut text = mantissa + &exponent.map_or(String::new(), |exponent| format!("e{exponent:+03}"));
        text.extend((kind == Some(b'%')).then_some('%'));
        if kind != self.kind {
            text.make_ascii_uppercase();
        }
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        Some(self.finish(is_negative, "", digits, rest, 3))
    }

    /// With this many significant digits, in whichever notation suits the size.
    fn general(&self, x: f64, digits: usize) -> (String, Option<i64>) {
        let (mut mantissa, mut exponent) = split_exponent(&format!("{x:.*e}", digits - 1));
        // Without a type, a number in plain notation has a digit after its point.
        let plain = -4..digits as i64 - i64::from(self.kind.is_none());
        if let Some(power) = exponent.take_if(|power| plain.contains(power)) {
            mantissa = format!("{x:.*}", (digits as i64 - 1 - power) as usize);
        }
        if !self.alternate && mantissa.contains('.') {
            mantissa.truncate(mantissa.trim_end_matches('0').trim_end_matches('.').len());
        }
        if self.kind.is_none() && exponent.is_none() && !mantissa.contains('.') {
            mantissa += ".0";
        }
        (mantissa, exponent)
    }
}

fn split_exponent(text: &str) -> (String, Option<i64>) {
    text.split_once('e').map_or((text.to_owned(), None), |(mantissa, power)| (mantissa.to_owned(), power.parse().ok()))
}

/// None if the specification is malformed or does not suit the number.
pub fn number(number: Number, spec: &[u32]) -> Option<Vec<u32>> {
    match number {
        Number::Integer(value) => Spec::parse(spec)?.integer(value),
        Number::Float(value) => Spec::parse(spec)?.float(value),
    }
}

pub fn text(points: &[u32], spec: &[u32]) -> Option<Vec<u32>> {
    let spec = Spec::parse(spec)?;
    let is_numeric =
        spec.sign.or(spec.grouping).is_some() || spec.alternate || spec.no_negative_zero || spec.align == Some(b'=');
    let shown = &points[..points.len().min(spec.precision.unwrap_or(usize::MAX))];
    (!is_numeric && matches!(spec.kind, None | Some(b's'))).then(|| spec.pad(spec.align.unwrap_or(b'<'), "", shown))
}
