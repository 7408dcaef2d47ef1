//! Decoding and flow, on bytecode that is assembled here.

use super::{Instr::*, *};
use crate::Handle;

/// Each opcode has its argument and its column. Opcodes are matched by name, so any numbers will do.
fn decode(version: u8, variables: &[&str], opcodes: &[(&str, u8, u32)]) -> Result<Program> {
    let opnames: Vec<_> = opcodes.iter().map(|opcode| opcode.0.to_owned()).collect();
    let code = CodeObject {
        handle: Handle(0),
        name: "f".into(),
        file: "f.py".into(),
        first_line: 1,
        bytes: opcodes.iter().enumerate().flat_map(|(number, opcode)| [number as u8, opcode.1]).collect(),
        positions: opcodes.iter().map(|opcode| [Some(1), Some(1), Some(opcode.2), Some(opcode.2 + 1)]).collect(),
        constants: Vec::new(),
        names: Vec::new(),
        varnames: variables.iter().map(|&name| name.into()).collect(),
        cellvars: Vec::new(),
        freevars: Vec::new(),
        argcount: variables.len(),
        kwonlyargcount: 0,
        flags: 0,
        exception_table: Vec::new(),
    };
    Program::decode(Rc::new(code), &Dialect { minor_version: version, opnames })
}

fn instrs(program: &Program) -> Vec<Instr> {
    program.instrs.iter().map(|instr| instr.0).collect()
}

/// `for x in items: total = x`, and then `return total`.
fn last_item() -> Program {
    let opcodes = [
        ("LOAD_FAST", 0, 0),
        ("GET_ITER", 0, 1),
        ("FOR_ITER", 4, 2),
        ("STORE_FAST", 1, 3),
        ("LOAD_FAST", 1, 4),
        ("STORE_FAST", 2, 5),
        ("JUMP_BACKWARD", 5, 6),
        ("LOAD_FAST", 2, 7),
        ("RETURN_VALUE", 0, 8),
    ];
    decode(11, &["items", "x", "total"], &opcodes).unwrap()
}

#[test]
fn jumps_name_instructions() {
    assert_eq!(instrs(&last_item()), [Load(0), ForNext(6), Store(1), Load(1), Store(2), Jump(1), Load(2), Return]);
}

#[test]
fn a_loop_has_its_body_and_is_followed_by_its_exit() {
    let program = last_item();
    let header = &program.blocks[1];
    assert_eq!(header.loop_blocks, Some(vec![1, 2]));
    assert_eq!(header.after_loop, [3]);
}

#[test]
fn only_what_is_read_later_is_live() {
    let program = last_item();
    assert_eq!(program.blocks[0].live_variables(), [0, 2]);
    assert_eq!(program.blocks[1].live_variables(), [2]);
    assert!(!program.is_live_after(3, 1));
}

#[test]
fn an_extended_argument_is_folded_in() {
    let opcodes = [("EXTENDED_ARG", 1, 0), ("LOAD_CONST", 2, 0), ("CACHE", 0, 0), ("RETURN_VALUE", 0, 1)];
    assert_eq!(instrs(&decode(11, &[], &opcodes).unwrap()), [Constant(258), Return]);
}

#[test]
fn versions_decode_to_one_form() {
    let end = [("BUILD_TUPLE", 2, 2), ("RETURN_VALUE", 0, 3)];
    let old = [&[("LOAD_FAST", 0, 0), ("LOAD_FAST", 1, 1)][..], &end].concat();
    let new = [&[("LOAD_FAST_BORROW_LOAD_FAST_BORROW", 0x01, 0)][..], &end].concat();
    for program in [decode(11, &["a", "b"], &old).unwrap(), decode(14, &["a", "b"], &new).unwrap()] {
        assert_eq!(instrs(&program), [Load(0), Load(1), BuildTuple(2), Return]);
        assert!(program.is_returned_item(0) && program.is_returned_item(1));
    }
}

#[test]
fn copies_of_a_functions_end_are_joined_again() {
    let negated_choice = |second_column| {
        let opcodes = [
            ("LOAD_FAST", 0, 0),
            ("POP_JUMP_IF_FALSE", 3, 1),
            ("LOAD_FAST", 1, 2),
            ("UNARY_NEGATIVE", 0, 10),
            ("RETURN_VALUE", 0, 11),
            ("LOAD_FAST", 2, 3),
            ("UNARY_NEGATIVE", 0, second_column),
            ("RETURN_VALUE", 0, second_column + 1),
        ];
        instrs(&decode(12, &["flag", "a", "b"], &opcodes).unwrap())[3]
    };
    assert_eq!(negated_choice(10), Jump(6));
    assert_eq!(negated_choice(20), Instr::Prefix(super::Prefix::Minus), "these were written twice");
}

#[test]
fn an_unknown_version_is_refused() {
    assert!(decode(99, &[], &[("RETURN_VALUE", 0, 0)]).is_err());
}
