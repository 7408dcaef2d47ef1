//! CPython 3.11.

use super::{Decoder, Raw};
use crate::bytecode::{Container, Conversion, Infix, Instr, Prefix};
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

pub fn translate(decoder: &mut Decoder, raw: Raw) {
    use Instr::*;
    let Raw { name, arg, .. } = raw;
    let target = raw.target();
    let not = Prefix(self::Prefix::Not);
    let single = match name {
        "GET_ITER" | "GET_YIELD_FROM_ITER" => return,
        "KW_NAMES" => return decoder.keywords = Some(arg),
        "POP_TOP" | "POP_EXCEPT" => Pop,
        "COPY" => Copy(arg),
        "SWAP" => Swap(arg),
        "PUSH_NULL" => PushNull,
        "RETURN_GENERATOR" => PushNone,
        "LOAD_ASSERTION_ERROR" => PushAssertionError,
        "LOAD_CONST" => Constant(arg),
        "LOAD_FAST" | "LOAD_DEREF" | "LOAD_CLOSURE" => Load(arg),
        "STORE_FAST" | "STORE_DEREF" => Store(arg),
        "DELETE_FAST" | "DELETE_DEREF" => Delete(arg),
        "LOAD_GLOBAL" if let Some(class) = bare_super(decoder, raw) => {
            return decoder.emit(&[
                PushNull,
                LoadGlobal(arg >> 1),
                Load(class),
                Load(0),
                Call { count: 2, keywords: None },
            ]);
        }
        "LOAD_GLOBAL" => return decoder.emit(&[PushNull, LoadGlobal(arg >> 1)][1 - (arg & 1)..]),
        "LOAD_ATTR" => LoadAttribute(arg),
        "LOAD_METHOD" => return decoder.emit(&[LoadAttribute(arg), PushNull]),
        "STORE_ATTR" => StoreAttribute(arg),
        "IMPORT_NAME" => Import(arg),
        "IMPORT_FROM" => return decoder.emit(&[Copy(1), LoadAttribute(arg)]),
        "BINARY_OP" => Infix { op: OPERATORS[arg % OPERATORS.len()], in_place: arg >= OPERATORS.len() },
        "COMPARE_OP" => Infix { op: self::Infix::Compare(RELATIONS[arg % RELATIONS.len()]), in_place: false },
        "UNARY_POSITIVE" => Prefix(self::Prefix::Plus),
        "UNARY_NEGATIVE" => Prefix(self::Prefix::Minus),
        "UNARY_INVERT" => Prefix(self::Prefix::Invert),
        "UNARY_NOT" => not,
        "IS_OP" => return decoder.emit(&[Is, not][..=arg & 1]),
        "CONTAINS_OP" => return decoder.emit(&[In, not][..=arg & 1]),
        "BINARY_SUBSCR" => GetItem,
        "STORE_SUBSCR" => SetItem,
        "DELETE_SUBSCR" => DeleteItem,
        "BUILD_TUPLE" => BuildTuple(arg),
        "BUILD_LIST" => BuildList(arg),
        "BUILD_SET" => BuildSet(arg),
        "BUILD_MAP" => BuildDict { count: arg, keys_last: false, is_keywords: false },
        "BUILD_CONST_KEY_MAP" => BuildDict { count: arg, keys_last: true, is_keywords: false },
        "BUILD_SLICE" => BuildSlice(arg),
        "BUILD_STRING" => BuildString(arg),
        "FORMAT_VALUE" => Format { conversion: Conversion::numbered(arg & 3), has_spec: raw.flag(4) },
        "LIST_APPEND" => Add(Container::List, arg),
        "SET_ADD" => Add(Container::Set, arg),
        "MAP_ADD" => Add(Container::Dict, arg),
        "LIST_EXTEND" => Extend(Container::List, arg),
        "SET_UPDATE" => Extend(Container::Set, arg),
        "DICT_UPDATE" => Extend(Container::Dict, arg),
        "DICT_MERGE" => MergeKeywords,
        "LIST_TO_TUPLE" => ListToTuple,
        "UNPACK_SEQUENCE" => Unpack { count: arg, rest: None },
        "UNPACK_EX" => Unpack { count: (arg & 0xff) + (arg >> 8), rest: Some(arg & 0xff) },
        "MATCH_SEQUENCE" => return decoder.emit(&[Copy(1), IsSequence]),
        "GET_LEN" => return decoder.emit(&[Copy(1), Length]),
        "CALL" => Call { count: arg, keywords: decoder.keywords.take() },
        "CALL_FUNCTION_EX" => return decoder.emit(&[PushNull, CallWithTuple][arg & 1..]),
        "MAKE_FUNCTION" => return make_function(decoder, arg),
        "FOR_ITER" => ForNext(target),
        "JUMP_FORWARD" | "JUMP_BACKWARD" | "JUMP_BACKWARD_NO_INTERRUPT" => Jump(target),
        "JUMP_IF_TRUE_OR_POP" | "JUMP_IF_FALSE_OR_POP" => {
            return decoder.emit(&[Copy(1), Branch { target, when: name.contains("TRUE") }, Pop]);
        }
        _ if name.starts_with("POP_JUMP_") && name.ends_with("NONE") => {
            return decoder.emit(&[PushNone, Is, Branch { target, when: !name.ends_with("NOT_NONE") }]);
        }
        _ if name.starts_with("POP_JUMP_") => Branch { target, when: name.ends_with("TRUE") },
        "RETURN_VALUE" => Return,
        "RAISE_VARARGS" if arg == 0 => return decoder.emit(&[PushHandled, Raise]),
        "RAISE_VARARGS" => return decoder.emit(&[Pop, Raise][2 - arg..]),
        "RERAISE" => Raise,
        "PUSH_EXC_INFO" => Catch,
        "CHECK_EXC_MATCH" => return decoder.emit(&[Copy(2), Matches]),
        "BEFORE_WITH" => return enter(decoder, 0),
        "WITH_EXCEPT_START" => Unsupported(WITH_HANDLER),
        "YIELD_VALUE" => Yield,
        "SEND" => return yield_from(decoder, raw),
        "STORE_GLOBAL" | "DELETE_GLOBAL" => StoreGlobal,
        "DELETE_ATTR" => Unsupported("`del` of an attribute"),
        "LOAD_BUILD_CLASS" => Unsupported("a class definition"),
        "MATCH_CLASS" => MatchClass(arg),
        "MATCH_MAPPING" => Unsupported("a mapping pattern"),
        "CHECK_EG_MATCH" => Unsupported("`except*`"),
        "GET_AWAITABLE" | "GET_AITER" | "BEFORE_ASYNC_WITH" => Unsupported("asynchronous code"),
        _ => Unsupported("this construct"),
    };
    decoder.emit(&[single]);
}

/// For `super()` in a method, takes the call and gives the variable that holds the class.
fn bare_super(decoder: &mut Decoder, load: Raw) -> Option<usize> {
    let code = decoder.code;
    let free = code.freevars.iter().position(|name| &**name == "__class__")?;
    let is_call = decoder.rest.first().is_some_and(|next| (next.name, next.arg) == ("CALL", 0));
    (is_call && load.flag(1) && code.argcount > 0 && &*code.names[load.arg >> 1] == "super").then_some(())?;
    decoder.take("CALL");
    Some(code.varnames.len() + code.cellvars.iter().filter(|cell| !code.varnames.contains(cell)).count() + free)
}

/// Marks the handler of a `with` statement.
pub const WITH_HANDLER: &str = "an exception in a `with` statement";

pub fn make_function(decoder: &mut Decoder, flags: usize) {
    let [defaults, keyword_defaults, annotations, cells] = [1, 2, 4 | 16, 8].map(|bits| flags & bits != 0);
    // The cells are loaded as variables are, and made a tuple just before the code is loaded.
    if cells && let [before @ .., (Instr::BuildTuple(count), _), _] = &mut decoder.instrs[..] {
        for (instr, _) in before.iter_mut().rev().take(*count) {
            if let Instr::Load(variable) = *instr {
                *instr = Instr::LoadCell(variable);
            }
        }
    }
    decoder.emit(&[Instr::MakeFunction { defaults, keyword_defaults, annotations, cells }]);
}

/// The branch gets its target once the extent of the block is known.
pub fn enter(decoder: &mut Decoder, fillers: usize) {
    let start = decoder.rest.first().map_or(0, |first| first.offset);
    let target = decoder.offset + 1;
    decoder.emit(&[Instr::Enter { fillers, start }, Instr::Branch { target, when: true }]);
}

/// A loop that yields each item.
fn yield_from(decoder: &mut Decoder, send: Raw) {
    use Instr::*;
    decoder.retract();
    decoder.emit(&[ForNext(send.target()), Yield, Pop, Jump(send.offset)]);
    decoder.rest = &decoder.rest[decoder.rest.partition_point(|raw| raw.offset < send.target())..];
    decoder.offset = send.target();
    let is_unused = decoder.rest.iter().find(|raw| raw.name != "END_SEND").is_some_and(|raw| raw.name == "POP_TOP");
    decoder.emit(&[if is_unused { PushNone } else { Unsupported("the result of `yield from`") }]);
}
