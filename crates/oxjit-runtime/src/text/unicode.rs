//! The methods of `str` that depend on what kind of character each is.

use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

/// A lone surrogate is like a character for private use in every way that matters here.
fn character(point: u32) -> char {
    char::from_u32(point).unwrap_or('\u{e000}')
}

fn is_letter(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_alphabetic() } else { c.general_category_group() == GeneralCategoryGroup::Letter }
}

fn is_title(c: char) -> bool {
    !c.is_ascii() && c.general_category() == GeneralCategory::TitlecaseLetter
}

fn is_cased(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase() || is_title(c)
}

fn is_decimal(c: char) -> bool {
    if c.is_ascii() { c.is_ascii_digit() } else { c.general_category() == GeneralCategory::DecimalNumber }
}

/// Decimal digits, and the superscript, subscript and circled ones.
fn is_digit(c: char) -> bool {
    is_decimal(c)
        || matches!(c, '²' | '³' | '¹' | '⁰' | '⁴'..='⁹' | '₀'..='₉' | '①'..='⑨' | '⑴'..='⑼' | '⒈'..='⒐' | '⓪' | '❶'..='❾')
}

fn is_printable(c: char) -> bool {
    c == ' ' || !matches!(c.general_category_group(), GeneralCategoryGroup::Other | GeneralCategoryGroup::Separator)
}

pub fn test(method: &str, points: &[u32]) -> bool {
    let characters = || points.iter().copied().map(character);
    let every = |test: fn(char) -> bool| !points.is_empty() && characters().all(test);
    let cased = || characters().filter(|&c| is_cased(c));
    match method {
        "isalpha" => every(is_letter),
        "isalnum" => every(|c| is_letter(c) || c.is_numeric()),
        "isdecimal" => every(is_decimal),
        "isdigit" => every(is_digit),
        "isnumeric" => every(|c| c.is_numeric() || "零一二三四五六七八九十百千万萬億兆".contains(c)),
        "isascii" => characters().all(|c| c.is_ascii()),
        "isprintable" => characters().all(is_printable),
        "isidentifier" => {
            let starts = characters().next().is_some_and(|c| c == '_' || unicode_ident::is_xid_start(c));
            starts && characters().all(unicode_ident::is_xid_continue)
        }
        "islower" => cased().next().is_some() && cased().all(char::is_lowercase),
        "isupper" => cased().next().is_some() && cased().all(char::is_uppercase),
        _ => {
            let follows_cased = [false].into_iter().chain(characters().map(is_cased));
            let is_in_place = |(c, follows): (char, bool)| !is_cased(c) || c.is_lowercase() == follows;
            cased().next().is_some() && characters().zip(follows_cased).all(is_in_place)
        }
    }
}

fn lower(points: &[u32], at: usize) -> String {
    let is_cased_at =
        |at: Option<usize>| at.and_then(|at| points.get(at)).is_some_and(|&point| is_cased(character(point)));
    match character(points[at]) {
        'Σ' if is_cased_at(at.checked_sub(1)) && !is_cased_at(Some(at + 1)) => "ς".into(),
        c => c.to_lowercase().collect(),
    }
}

fn title(c: char) -> String {
    match c {
        'Ǆ'..='ǆ' => "ǅ".into(),
        'Ǉ'..='ǉ' => "ǈ".into(),
        'Ǌ'..='ǌ' => "ǋ".into(),
        'Ǳ'..='ǳ' => "ǲ".into(),
        _ => c.to_uppercase().take(1).chain(c.to_uppercase().skip(1).flat_map(char::to_lowercase)).collect(),
    }
}

pub fn convert(method: &str, points: &[u32]) -> Vec<u32> {
    if method == "repr" {
        return quoted(points).chars().map(u32::from).collect();
    }
    let mut converted = Vec::with_capacity(points.len());
    for (at, &point) in points.iter().enumerate() {
        let c = character(point);
        if !is_cased(c) {
            converted.push(point);
            continue;
        }
        let changed: String = match method {
            "upper" => c.to_uppercase().collect(),
            "swapcase" if c.is_lowercase() => c.to_uppercase().collect(),
            "swapcase" if !c.is_uppercase() => c.into(),
            "casefold" => c.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect(),
            "capitalize" if at == 0 => title(c),
            "title" if at == 0 || !is_cased(character(points[at - 1])) => title(c),
            _ => lower(points, at),
        };
        converted.extend(changed.chars().map(u32::from));
    }
    converted
}

fn quoted(points: &[u32]) -> String {
    let has = |c: char| points.contains(&c.into());
    let quote = if has('\'') && !has('"') { '"' } else { '\'' };
    let escaped = points.iter().map(|&point| match character(point) {
        c if c == quote || c == '\\' => format!("\\{c}"),
        c @ ('\n' | '\r' | '\t') => c.escape_default().collect(),
        c if is_printable(c) => c.into(),
        _ if point < 0x100 => format!("\\x{point:02x}"),
        _ if point < 0x10000 => format!("\\u{point:04x}"),
        _ => format!("\\U{point:08x}"),
    });
    format!("{quote}{}{quote}", escaped.collect::<String>())
}
