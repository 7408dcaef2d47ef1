//! Python's operators. Numbers, arrays and tuples are handled here, and anything else by the library.

use crate::bytecode::{Infix, Prefix};
use crate::instance::Form;
use crate::trace::flow::iterators::is_description;
use crate::trace::{Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{Group, Static};
use oxjit_ir::numeric::{Operator, Relation, Rules, Scalar};
use oxjit_ir::{Compare, DType, Diagnostic, Kind, Mismatch, Site, Value};

/// Each operator's name in the `operator` module, its in-place name, and its symbol.
pub const INFIX: [(Infix, &str, &str, &str); 19] = {
    use Infix::{Arithmetic as A, Compare as C};
    [
        (A(Operator::Add), "add", "iadd", "+"),
        (A(Operator::Sub), "sub", "isub", "-"),
        (A(Operator::Mul), "mul", "imul", "*"),
        (A(Operator::Div), "truediv", "itruediv", "/"),
        (A(Operator::FloorDiv), "floordiv", "ifloordiv", "//"),
        (A(Operator::Mod), "mod", "imod", "%"),
        (A(Operator::Pow), "pow", "ipow", "**"),
        (A(Operator::LShift), "lshift", "ilshift", "<<"),
        (A(Operator::RShift), "rshift", "irshift", ">>"),
        (A(Operator::And), "and_", "iand", "&"),
        (A(Operator::Or), "or_", "ior", "|"),
        (A(Operator::Xor), "xor", "ixor", "^"),
        (Infix::MatMul, "matmul", "imatmul", "@"),
        (C(Relation::Lt), "lt", "", "<"),
        (C(Relation::Le), "le", "", "<="),
        (C(Relation::Eq), "eq", "", "=="),
        (C(Relation::Ne), "ne", "", "!="),
        (C(Relation::Gt), "gt", "", ">"),
        (C(Relation::Ge), "ge", "", ">="),
    ]
};

pub const PREFIX: [(Prefix, &str, &str); 4] = [
    (Prefix::Plus, "pos", "+"),
    (Prefix::Minus, "neg", "-"),
    (Prefix::Invert, "invert", "~"),
    (Prefix::Not, "not_", "not"),
];

fn names(op: Infix) -> (&'static str, &'static str) {
    INFIX.iter().find(|row| row.0 == op).map_or(("", ""), |row| (row.1, row.2))
}

impl Tracer<'_> {
    pub fn is_in_prange(&self) -> bool {
        self.options().is_in_prange || self.unit.threaded_loops > 0
    }

    /// In a `prange` body a float quotient may be inf or nan. An integer one has no such value, so raises on the host.
    fn scalar_rules(&self, op: Infix, a: Scalar, b: Scalar) -> Rules {
        let is_integer = a.dtype.is_integral() && b.dtype.is_integral() && op != Infix::Arithmetic(Operator::Div);
        let is_exempt = self.is_in_prange() && !(is_integer && self.memory.entry.is_on_host());
        Rules::Scalar { zero_division_raises: self.options().zero_division_raises && !is_exempt }
    }

    pub fn infix(&mut self, op: Infix, in_place: bool, a: &Val, b: &Val) -> Traced {
        let vals = [self.with_strings(a)?, self.with_strings(b)?];
        self.split(&vals, &mut |tracer, vals| tracer.infix_variants(op, in_place, vals))
    }

    fn infix_variants(&mut self, op: Infix, in_place: bool, vals: &[Val]) -> Traced {
        match (op, &vals[0], &vals[1]) {
            _ if let Some(result) = self.own_infix(names(op).0, in_place, vals)? => Ok(result),
            (_, a, b) if (a.as_number(), b.as_number()) != (a, b) => {
                self.infix_variants(op, in_place, &[a.as_number().clone(), b.as_number().clone()])
            }
            (Infix::MatMul, Val::Array(_), _) if in_place => self.library_operator("imatmul", vals),
            (_, Val::Array(target), _) if in_place => {
                // With the other operand in the target's shape, the result is seen to read each element where it stores
                // it.
                let fitted = match vals[1] {
                    Val::Array(other) if other.ndim > 0 && op != Infix::MatMul => {
                        Val::Array(self.b.fitted_to(other, *target))
                    }
                    ref other => other.clone(),
                };
                let result = self.infix_variants(op, false, &[vals[0].clone(), fitted])?;
                let operand = result.as_operand().ok_or_else(|| self.unsupported_operator(names(op).1, vals))?;
                let dtype = operand.dtype();
                if dtype.kind() > target.dtype.kind().max(Kind::Signed)
                    || (target.dtype == DType::Bool && dtype != DType::Bool)
                {
                    let message = format!("{}, so it cannot hold this {dtype} result in place", self.subject(&vals[0]));
                    let help = format!("write `x = x + y` for a new array, or create this one with `dtype=np.{dtype}`");
                    return Err(Diagnostic::new("in-place-cast", message)
                        .mismatch(Mismatch::Explained)
                        .help(help)
                        .into());
                }
                self.assign(*target, operand)?;
                Ok(vals[0].clone())
            }
            (_, Val::List(_) | Val::Group(Group::Struct(..), _), _) if in_place => {
                self.library_operator(names(op).1, vals)
            }
            (Infix::MatMul, ..) => self.library_operator("matmul", vals),
            (_, Val::Scalar(a), Val::Scalar(b)) => self.scalar_infix(op, *a, *b, self.scalar_rules(op, *a, *b)),
            (_, a, b) if a.as_operand().and(b.as_operand()).is_some() => {
                let operands = if let Infix::Compare(_) = op { vals.to_vec() } else { self.signed_together(vals) };
                self.map_elements(&operands, &mut |tracer, elements| match elements {
                    [Val::Scalar(a), Val::Scalar(b)] => tracer.scalar_infix(op, *a, *b, Rules::Element),
                    _ => Err(tracer.unsupported_operator(names(op).0, vals).into()),
                })
            }
            (_, a, b)
                if !a.has_class()
                    && !b.has_class()
                    && let Some(result) = self.structural_infix(op, a, b)? =>
            {
                Ok(result)
            }
            _ => {
                // Arrays take a list display as data; to anything else it is a list.
                let has_array = vals.iter().any(|val| matches!(val, Val::Array(_)));
                let vals =
                    vals.iter().map(|val| if has_array { Ok(val.clone()) } else { self.materialise(val.clone()) });
                let vals = vals.collect::<Traced<Vec<_>>>()?;
                self.library_operator(names(op).0, &vals)
            }
        }
    }

    pub fn scalar_infix(&mut self, op: Infix, a: Scalar, b: Scalar, rules: Rules) -> Traced {
        let result = match op {
            Infix::Arithmetic(op) => {
                self.b.arithmetic(op, a, b, rules).inspect(|&result| self.check_overflow(op, a, b, result))
            }
            Infix::Compare(relation) => Some(
                Scalar::bool(self.b.relate(relation, a, b, rules)).weak_if(a.weak && b.weak && rules != Rules::Element),
            ),
            Infix::MatMul => None,
        };
        match result {
            Some(result) => Ok(Val::Scalar(result)),
            None if op == Infix::Arithmetic(Operator::Pow) => {
                let dtype = rules.common_type((a.dtype, a.weak), (b.dtype, b.weak));
                let operands = [a, b].map(|x| Val::Scalar(self.b.convert(x, dtype)));
                self.library_operator("pow", &operands)
            }
            None => Err(self.unsupported_operator(names(op).0, &[Val::Scalar(a), Val::Scalar(b)]).into()),
        }
    }

    /// Operators on tuples and on values known at compile time.
    fn structural_infix(&mut self, op: Infix, a: &Val, b: &Val) -> Traced<Option<Val>> {
        let tuple = |val: &Val| val.items().filter(|_| !matches!(val, Val::Group(Group::Inner(_), _))).cloned();
        Ok(match (op, tuple(a), tuple(b)) {
            (Infix::Arithmetic(Operator::Add), Some(a), Some(b)) => Some(Val::tuple([a, b].concat())),
            (Infix::Arithmetic(Operator::Mul), Some(items), None)
            | (Infix::Arithmetic(Operator::Mul), None, Some(items)) => {
                let times = self.known_int(a).or(self.known_int(b)).map(|times| times.max(0) as usize);
                let times = times.map(|times| if items.is_empty() { 0 } else { times });
                self.limit_items(items.len().saturating_mul(times.unwrap_or(0)))?;
                // Each repeat of a list or an iterator in the tuple is that same one.
                let once = self.materialise(Val::tuple(items.to_vec()))?;
                let once = self.positioned(&once)?;
                let items = once.items().unwrap_or(&items);
                times.map(|times| Val::tuple((0..times).flat_map(|_| items.to_vec())))
            }
            (Infix::Compare(relation @ (Relation::Eq | Relation::Ne)), items_a, items_b) => {
                let equal = match (items_a, items_b, a, b) {
                    (Some(a), Some(b), ..) => self.items_equal(&a, &b)?,
                    (.., Val::Static(a), Val::Static(b)) if std::mem::discriminant(a) == std::mem::discriminant(b) => {
                        self.b.bool(a == b)
                    }
                    (.., Val::Static(Static::DType(_)), Val::Static(Static::Object(_) | Static::Str(_)))
                    | (.., Val::Static(Static::Object(_) | Static::Str(_)), Val::Static(Static::DType(_)))
                    | (.., Val::Array(_), _)
                    | (.., Val::Array(_)) => return Ok(None),
                    (.., Val::Static(_), _) | (.., Val::Static(_)) => self.b.bool(false),
                    (Some(_), None, _, Val::Scalar(_)) | (None, Some(_), Val::Scalar(_), _) => self.b.bool(false),
                    _ => return Ok(None),
                };
                Some(Val::bool(if relation == Relation::Eq { equal } else { self.b.not(equal) }))
            }
            (Infix::Compare(relation), Some(a), Some(b)) => Some(self.items_ordered(relation, &a, &b)?),
            _ => None,
        })
    }

    /// The first items that differ decide, or else the lengths.
    fn items_ordered(&mut self, relation: Relation, a: &[Val], b: &[Val]) -> Traced {
        let lengths = [self.int(a.len() as i64), self.int(b.len() as i64)];
        let mut holds = self.infix_variants(Infix::Compare(relation), false, &lengths)?.leaves()[0];
        for (x, y) in a.iter().zip(b).rev() {
            let equal = self.equal(x, y)?;
            let ordered = self.infix(Infix::Compare(relation), false, x, y)?;
            let ordered = self.truth(&ordered)?;
            holds = self.b.select(equal, holds, ordered);
        }
        Ok(Val::bool(holds))
    }

    fn items_equal(&mut self, a: &[Val], b: &[Val]) -> Traced<Value> {
        let mut all = self.b.bool(a.len() == b.len());
        for (x, y) in a.iter().zip(b).filter(|_| a.len() == b.len()) {
            let equal = self.equal(x, y)?;
            all = self.b.and(all, equal);
        }
        Ok(all)
    }

    fn equal(&mut self, a: &Val, b: &Val) -> Traced<Value> {
        let equal = self.infix(Infix::Compare(Relation::Eq), false, a, b)?;
        self.truth(&equal)
    }

    pub fn contains(&mut self, container: &Val, item: &Val) -> Traced {
        self.split(&[container.clone(), item.clone()], &mut |tracer, vals| {
            if let (Some(text), Some(part)) = (vals[0].as_str(), vals[1].as_str()) {
                return Ok(tracer.bool(text.contains(&**part)));
            }
            if let Some(found) = tracer.call_own("__contains__", vals)? {
                return tracer.truth(&found).map(Val::bool);
            }
            if is_description(&vals[0]) || vals[0].is_generator_state() {
                return tracer.method("__reaches__", vals);
            }
            let Some(items) = vals[0].items() else { return tracer.library_operator("contains", vals) };
            let mut any = tracer.b.bool(false);
            for candidate in items.iter() {
                let equal = tracer.equal(candidate, &vals[1])?;
                any = tracer.b.or(any, equal);
            }
            Ok(Val::bool(any))
        })
    }

    pub fn prefix(&mut self, op: Prefix, val: &Val) -> Traced {
        if op == Prefix::Not {
            let truth = self.truth(val)?;
            return Ok(Val::bool(self.b.not(truth)));
        }
        let name = PREFIX.iter().find(|row| row.0 == op).map_or("", |row| row.1);
        self.split(std::slice::from_ref(val), &mut |tracer, vals| {
            if let Some(result) = tracer.call_own(&format!("__{name}__"), vals)? {
                return Ok(result);
            }
            let vals = std::slice::from_ref(vals[0].as_number());
            let rules = if let Val::Array(_) = vals[0] {
                Rules::Element
            } else {
                Rules::Scalar { zero_division_raises: false }
            };
            tracer.map_elements(vals, &mut |tracer, elements| {
                let result = match (op, &elements[0]) {
                    (Prefix::Minus, Val::Scalar(x)) => tracer.b.negate(*x, rules).inspect(|&result| {
                        let zero = tracer.b.number(x.dtype, 0);
                        tracer.check_overflow(Operator::Sub, zero, *x, result)
                    }),
                    (Prefix::Invert, Val::Scalar(x)) => tracer.b.invert(*x),
                    (_, Val::Scalar(x)) => Some(*x),
                    _ => return tracer.library_operator(name, vals),
                };
                result.map(Val::Scalar).ok_or_else(|| tracer.unsupported_operator(name, vals).into())
            })
        })
    }

    pub fn truth(&mut self, val: &Val) -> Traced<Value> {
        Ok(match val {
            Val::Scalar(scalar) => self.b.truth(*scalar),
            Val::Static(Static::None) => self.b.bool(false),
            _ if let Some(said) = self.call_own("__bool__", std::slice::from_ref(val))? => self.truth(&said)?,
            _ if let Some(length) = self.call_own("__len__", std::slice::from_ref(val))? => self.truth(&length)?,
            Val::Group(Group::Inner(Inner::Text | Inner::Formatted(_)), _) => {
                let string = self.with_strings(val)?;
                self.truth(&string)?
            }
            Val::Union(..) => {
                let mut truth = |tracer: &mut Self, vals: &[Val]| tracer.truth(&vals[0]).map(Val::bool);
                self.split(std::slice::from_ref(val), &mut truth)?.leaves()[0]
            }
            &Val::Array(array) => {
                let shape = self.b.shape(array.value);
                let zero = self.b.int(0);
                let size = self.b.product(&shape);
                let is_single = self.b.compare_int(Compare::Eq, size, 1);
                let message =
                    "the truth value of an array is ambiguous unless it has one element; use `.any()` or `.all()`";
                self.b.check(is_single, Site::plain("ValueError", message), &[]);
                let element = self.b.element(array, &vec![zero; shape.len()]);
                self.b.truth(element)
            }
            _ if val.as_number() != val => self.truth(val.as_number())?,
            Val::Group(Group::Struct(..), _) => {
                let said = self.special_method(val, "__bool__")?;
                match said.map_or_else(|| self.special_method(val, "__len__"), |said| Ok(Some(said)))? {
                    Some(said) => self.truth(&said)?,
                    None => self.b.bool(true),
                }
            }
            Val::Static(Static::Str(_))
            | Val::List(_)
            | Val::Group(
                Group::Tuple
                | Group::Named(..)
                | Group::Text
                | Group::Range { .. }
                | Group::Inner(Inner::ListLiteral(_)),
                _,
            ) => {
                let length = self.length(val)?;
                self.b.compare_int(Compare::Ne, length, 0)
            }
            _ => self.b.bool(true),
        })
    }

    /// `a is b`. Numbers and arrays have no identity here, so equal ones and identical views count as the same.
    pub fn is_same(&mut self, a: &Val, b: &Val) -> Traced<Value> {
        let mut same = self.b.bool(false);
        match (a, b) {
            (Val::Union(tag, variants), other) | (other, Val::Union(tag, variants)) => {
                for (index, variant) in variants.iter().enumerate() {
                    let holds = self.b.compare_int(Compare::Eq, *tag, index as i64);
                    let matches = self.is_same(variant, other)?;
                    let both = self.b.and(holds, matches);
                    same = self.b.or(same, both);
                }
            }
            (Val::Scalar(x), Val::Scalar(y)) if x.dtype == y.dtype => {
                same = self.b.relate(Relation::Eq, *x, *y, Rules::Element)
            }
            (Val::Array(x), Val::Array(y)) if (x.dtype, x.ndim) == (y.dtype, y.ndim) => {
                same = self.b.bool(true);
                for (p, q) in self.b.fields(x.value).into_iter().zip(self.b.fields(y.value)).skip(1) {
                    let equal = self.b.compare(Compare::Eq, p, q);
                    same = self.b.and(same, equal);
                }
            }
            (Val::List(x), Val::List(y)) => same = self.b.compare(Compare::Eq, x.object, y.object),
            _ if let (Some((x, form)), Some((y, other))) = (a.as_instance(), b.as_instance())
                && x == y
                && (form, other) != (Form::Shared, Form::Shared) =>
            {
                let [a, b] = [self.identity(a)?, self.identity(b)?];
                same = self.b.compare(Compare::Eq, a, b);
            }
            (Val::Group(group, xs), Val::Group(other, ys)) if a.has_class() && group == other => {
                same = self.b.bool(true);
                for (x, y) in xs.iter().zip(ys.iter()) {
                    let equal = self.is_same(x, y)?;
                    same = self.b.and(same, equal);
                }
            }
            _ => same = self.b.bool(a == b),
        }
        Ok(same)
    }

    pub fn unsupported_operator(&mut self, name: &str, operands: &[Val]) -> Box<Diagnostic> {
        let infix = INFIX.iter().find(|row| row.1 == name || row.2 == name).map(|row| row.3);
        let symbol = infix.or(PREFIX.iter().find(|row| row.1 == name).map(|row| row.2));
        let (message, help) = match (name, symbol) {
            ("getitem" | "setitem" | "delitem", _)
                if matches!(operands[0], Val::Scalar(_) | Val::Static(Static::None)) =>
            {
                (
                    format!("{}, so it cannot be indexed", self.subject(&operands[0])),
                    match operands[0] {
                        Val::Scalar(_) => "remove the index, or pass an array",
                        _ => "give it an array; `.sort()`, `.append()` and a function with no `return` give None",
                    },
                )
            }
            ("setitem", _) if operands[0].items().is_some() => {
                (format!("{}, so its items cannot be assigned", self.subject(&operands[0])), "use an array or a list")
            }
            ("getitem" | "setitem" | "delitem", _) => {
                let container = self.subject(&operands[0]);
                let index = self.describe(&operands[1]);
                (format!("{container}, which cannot be indexed here by {index}"), "index with integers or slices")
            }
            _ => {
                let symbol = symbol.unwrap_or(if name == "contains" { "in" } else { name });
                let help = crate::trace::diagnostics::report::operator_help(name, operands);
                (format!("`{symbol}` cannot take {}", self.describe_all(operands)), help)
            }
        };
        Diagnostic::new("operand-types", message).mismatch(Mismatch::Operator).help(help)
    }
}
