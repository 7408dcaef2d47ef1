//! Text prints and parses without loss, and the verifier refuses what is malformed.

mod verifier;

use oxjit_ir::{Def, Module, verify};
use std::collections::BTreeSet;

/// Between them they have every operation, as printed.
const PRINTED: [&str; 3] = [include_str!("array.ir"), include_str!("device.ir"), include_str!("vector.ir")];

fn parse(text: &str) -> Module {
    text.parse().unwrap_or_else(|error| panic!("{error}, in\n{text}"))
}

#[test]
fn printed_text_reads_back_the_same() {
    for text in PRINTED {
        let module = parse(text);
        assert_eq!(verify(&module), Ok(()));
        assert_eq!(module.to_string(), text);
    }
}

/// The compiler cannot tell that the parser knows a word for each operation, so this does.
#[test]
fn printed_text_has_every_operation() {
    let (_, declaration) = include_str!("../../src/op.rs").split_once("pub enum OpKind {").unwrap();
    let (variants, _) = declaration.split_once("\n}").unwrap();
    let name = |text: &str| text.trim_start().chars().take_while(|c| c.is_alphabetic()).collect::<String>();
    let declared: BTreeSet<_> =
        variants.lines().map(name).filter(|name| name.starts_with(char::is_uppercase)).collect();
    let mut parsed = BTreeSet::new();
    for module in PRINTED.map(parse) {
        let ops = module.funcs.values().flat_map(|func| func.ops.values());
        parsed.extend(ops.map(|op| name(&format!("{:?}", op.kind))));
    }
    assert_eq!(parsed, declared);
}

#[test]
fn names_comments_and_types_are_for_the_writer_to_choose() {
    let written = "
        ; Sums what is positive.
        func @sum(%a: f32[1d], %n: i64) -> f32 {
          %size = dim.0 %a
          %sum = for ^next (%i < %n, %sum = 0:f32) {  ; the result is named only after the loop
            %at = index.checked %i, %size
            %x = load %a, %at
            %skips = flt %x, 0:f32
            if %skips {
              jump ^next %sum
            }
            %more = fadd %sum, %x
            yield %more
          }
          return %sum
        }";
    let printed = r#"stage array

func @sum(%0: f32[1d], %1: i64) -> f32 {
  %2: i64 = dim.0 %0
  %3: f32 = for.ordered ^0 (%4 < %1, %5 = 0.0:f32) {
    %6: i64 = index.checked %4, %2 !0
    %7: f32 = load %0, %6
    %8: bool = flt %7, 0.0:f32
    if %8 {
      jump ^0 %5
    }
    %9: f32 = fadd %5, %7
    yield %9
  }
  return %3
}

!0 = IndexError(["index out of range"])
"#;
    assert_eq!(parse(written).to_string(), printed);
}

#[test]
fn constants_keep_their_bits() {
    let mut bits = 0x9e37_79b9_7f4a_7c15_u64;
    for _ in 0..500 {
        bits = bits.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        // Setting an exponent's bits makes a NaN with a payload.
        let wide = [("f64", bits), ("f64", bits | 0x7ff << 52), ("i64", bits), ("f64x4", bits >> 20)];
        let narrow = [("f32", bits >> 32), ("f32", bits >> 32 | 0xff << 23), ("i16", bits >> 48), ("bool", bits >> 63)];
        for (ty, bits) in wide.into_iter().chain(narrow) {
            let module = parse(&format!("func @f() -> {ty} {{\nreturn {bits:#x}:{ty}\n}}"));
            let again = parse(&module.to_string());
            let constants: Vec<_> = again.funcs[Module::ENTRY].values.values().collect();
            assert!(matches!(constants[..], [&(of, Def::Const(kept))] if kept == bits && of.to_string() == ty));
        }
    }
}

#[test]
fn mistakes_name_their_line() {
    let cases = [
        ("%b = add %a, %c", "%c is not defined"),
        ("%a = add %a, 1", "%a is defined twice"),
        ("%b = plus %a, 1", "`plus` is not an operation, or is not written like this"),
        ("%b = add \"name\" %a, 1", "`add` is not an operation, or is not written like this"),
        ("%b = sext %a", "%b needs a type"),
        ("%b: i7 = sext %a", "expected a type, but found `i7`"),
        ("%b = add %a, 256:i8", "`256` is not a constant of type i8"),
        ("%b = add %a 1", "expected the end of the line, but found `1`"),
        ("%b = add %a,", "expected an operand, but the line ends"),
        ("check true !gone", "!gone is not defined"),
        ("call @g %a", "@g is not defined"),
        ("print \"open", "a string has no end"),
        ("jump ^out", "^out is not a region around this line"),
        ("for (%x = 0, %i < %a) {", "a loop's indices come before what it carries"),
        ("}", "expected `yield`, `jump`, `return` or `unreachable`, but found `}`"),
    ];
    for (line, message) in cases {
        let error = format!("\nfunc @f(%a: i64) {{\n{line}\nreturn\n}}").parse::<Module>().unwrap_err();
        assert_eq!(error.to_string(), format!("line 3: {message}"));
    }
    assert_eq!("func @f() {\nreturn".parse::<Module>().unwrap_err().to_string(), "line 1: this function has no `}`");
}

#[test]
fn damaged_text_is_refused_without_a_panic() {
    let mut refused = 0;
    for text in PRINTED {
        for (at, word) in text.match_indices([' ', '.', '\n']) {
            let next = text[at + 1..].find([' ', '.', '\n']).map_or(text.len(), |length| at + 1 + length);
            let damaged = [&text[..at], word, &text[next..]].concat();
            refused += usize::from(!damaged.parse::<Module>().is_ok_and(|module| verify(&module).is_ok()));
        }
    }
    assert!(refused > 500, "{refused}");
}
