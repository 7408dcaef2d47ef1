//! Decodes CPython 3.11's bytecode. Opcodes are matched by name, because their numbers change between versions.

use super::{Infix, Instr, Prefix, unsupported};
use crate::{Code, Dialect, Result};
use oxjit_ir::Diagnostic;
use oxjit_ir::numeric::{Operator, Relation};

/// `BINARY_OP`'s operators. The in-place forms follow in the same order.
const OPERATORS: [Infix; 13] = {
    use Infix::Arithmetic as A;
    use Operator::*;
    [
        A(Add),
        A(And),
        A(FloorDiv),
        A(LShift),
        Infix::MatMul,
        A(Mul),
        A(Mod),
        A(Or),
        A(Pow),
        A(RShift),
        A(Sub),
        A(Div),
        A(Xor),
    ]
};
const RELATIONS: [Relation; 6] = [Relation::Lt, Relation::Le, Relation::Eq, Relation::Ne, Relation::Gt, Relation::Ge];

/// One opcode, with the extensions of its argument folded in.
struct Raw<'a> {
    name: &'a str,
    arg: usize,
    /// The byte offset of whatever follows it.
    next: usize,
}

pub fn decode(code: &Code, dialect: &Dialect) -> Result<Vec<(Instr, usize)>> {
    if dialect.minor_version != 11 {
        let message = format!("oxjit cannot read the bytecode of Python 3.{}", dialect.minor_version);
        return Err(Diagnostic::new("unsupported-python", message).help("use Python 3.11"));
    }
    let mut instrs = Vec::new();
    let (mut extension, mut keywords) = (0, None);
    for (unit, bytes) in code.bytes.chunks_exact(2).enumerate() {
        let name = dialect.opnames.get(usize::from(bytes[0])).map_or("", String::as_str);
        let raw = Raw { name, arg: extension << 8 | usize::from(bytes[1]), next: 2 * unit + 2 };
        extension = if name == "EXTENDED_ARG" { raw.arg } else { 0 };
        if name == "PUSH_EXC_INFO" {
            // Handlers are reached by no jump, so they would otherwise be dropped in silence.
            let mut error = unsupported("a `try` or `with` statement");
            error.trace = (2 * unit..code.bytes.len())
                .find(|at| code.positions[at / 2][0].is_some())
                .map(|at| code.location(at))
                .into_iter()
                .collect();
            return Err(error);
        }
        translate(&raw, &mut keywords, &mut |instr| instrs.push((instr, 2 * unit)));
    }
    let offsets: Vec<usize> = instrs.iter().map(|instr| instr.1).collect();
    for (instr, _) in &mut instrs {
        if let Instr::ForNext(target) | Instr::Jump(target) | Instr::Branch { target, .. } = instr {
            *target = offsets.partition_point(|offset| offset < target);
        }
    }
    Ok(instrs)
}

/// Emits an opcode's instructions, with byte offsets as jump targets.
fn translate(&Raw { name, arg, next }: &Raw, keywords: &mut Option<usize>, emit: &mut impl FnMut(Instr)) {
    use Instr::*;
    let target = if name.contains("BACKWARD") { next.saturating_sub(2 * arg) } else { next + 2 * arg };
    let not = Prefix(self::Prefix::Not);
    let mut all = |instrs: &[Instr]| instrs.iter().copied().for_each(&mut *emit);
    let single = match name {
        "CACHE" | "NOP" | "RESUME" | "EXTENDED_ARG" | "PRECALL" | "MAKE_CELL" | "COPY_FREE_VARS" | "GET_ITER" => return,
        "KW_NAMES" => return *keywords = Some(arg),
        "POP_TOP" => Pop,
        "COPY" => Copy(arg),
        "SWAP" => Swap(arg),
        "PUSH_NULL" => PushNull,
        "RETURN_GENERATOR" => PushNone,
        "LOAD_ASSERTION_ERROR" => PushAssertionError,
        "LOAD_CONST" => Constant(arg),
        "LOAD_FAST" | "LOAD_DEREF" => Load(arg),
        "STORE_FAST" | "STORE_DEREF" => Store(arg),
        "DELETE_FAST" | "DELETE_DEREF" => Delete(arg),
        "LOAD_CLOSURE" => LoadCell(arg),
        "LOAD_GLOBAL" if arg & 1 == 1 => return all(&[PushNull, LoadGlobal(arg >> 1)]),
        "LOAD_GLOBAL" => LoadGlobal(arg >> 1),
        "LOAD_ATTR" => LoadAttribute(arg),
        "LOAD_METHOD" => return all(&[LoadAttribute(arg), PushNull]),
        "STORE_ATTR" => StoreAttribute(arg),
        "BINARY_OP" => Infix { op: OPERATORS[arg % OPERATORS.len()], in_place: arg >= OPERATORS.len() },
        "COMPARE_OP" => Infix { op: self::Infix::Compare(RELATIONS[arg % RELATIONS.len()]), in_place: false },
        "UNARY_POSITIVE" => Prefix(self::Prefix::Plus),
        "UNARY_NEGATIVE" => Prefix(self::Prefix::Minus),
        "UNARY_INVERT" => Prefix(self::Prefix::Invert),
        "UNARY_NOT" => not,
        "IS_OP" => return all(&[Is, not][..=arg & 1]),
        "CONTAINS_OP" => return all(&[In, not][..=arg & 1]),
        "BINARY_SUBSCR" => GetItem,
        "STORE_SUBSCR" => SetItem,
        "DELETE_SUBSCR" => DeleteItem,
        "BUILD_TUPLE" => BuildTuple(arg),
        "BUILD_LIST" => BuildList(arg),
        "BUILD_SLICE" => BuildSlice(arg),
        "BUILD_STRING" => BuildString(arg),
        "FORMAT_VALUE" if arg & 4 == 0 => Format,
        "FORMAT_VALUE" => Unsupported("a format specification in an f-string"),
        "LIST_APPEND" => ListAppend(arg),
        "LIST_EXTEND" => ListExtend(arg),
        "LIST_TO_TUPLE" => ListToTuple,
        "UNPACK_SEQUENCE" => Unpack { count: arg, rest: None },
        "UNPACK_EX" => Unpack { count: (arg & 0xff) + (arg >> 8), rest: Some(arg & 0xff) },
        "CALL" => Call { count: arg, keywords: keywords.take() },
        "CALL_FUNCTION_EX" if arg & 1 == 0 => CallWithTuple,
        "MAKE_FUNCTION" if arg & 2 == 0 => {
            MakeFunction { defaults: arg & 1 != 0, annotations: arg & 4 != 0, cells: arg & 8 != 0 }
        }
        "FOR_ITER" => ForNext(target),
        "JUMP_FORWARD" | "JUMP_BACKWARD" | "JUMP_BACKWARD_NO_INTERRUPT" => Jump(target),
        "JUMP_IF_TRUE_OR_POP" | "JUMP_IF_FALSE_OR_POP" => {
            return all(&[Copy(1), Branch { target, when: name.contains("TRUE") }, Pop]);
        }
        _ if name.starts_with("POP_JUMP_") && name.ends_with("NONE") => {
            return all(&[PushNone, Is, Branch { target, when: !name.ends_with("NOT_NONE") }]);
        }
        _ if name.starts_with("POP_JUMP_") => Branch { target, when: name.ends_with("TRUE") },
        "RETURN_VALUE" => Return,
        "RAISE_VARARGS" if arg == 1 => Raise,
        "RAISE_VARARGS" if arg == 2 => return all(&[Pop, Raise]),
        "YIELD_VALUE" => Yield,
        "RAISE_VARARGS" | "RERAISE" => Unsupported("a bare `raise`"),
        "BUILD_MAP" | "BUILD_CONST_KEY_MAP" | "MAP_ADD" => Unsupported("a dict"),
        "BUILD_SET" | "SET_ADD" => Unsupported("a set"),
        "STORE_GLOBAL" | "DELETE_GLOBAL" => Unsupported("an assignment to a global variable"),
        "IMPORT_NAME" => Unsupported("an `import` inside the function"),
        "LOAD_BUILD_CLASS" => Unsupported("a class definition"),
        "GET_YIELD_FROM_ITER" | "GET_AWAITABLE" => Unsupported("`yield from` or `await`"),
        _ => Unsupported("this construct"),
    };
    emit(single);
}
