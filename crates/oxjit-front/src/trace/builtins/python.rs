//! The builtins that shape loops and types, and the `operator` module. The library has the other builtins.

use crate::bytecode::Infix;
use crate::trace::flow::iterators::is_description;
use crate::trace::values::operators::{INFIX, PREFIX};
use crate::trace::{Keywords, Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{CallTarget, Group, Static, Type};
use oxjit_ir::numeric::{Operator, Rules, Scalar};
use oxjit_ir::{Binary, DType, Diagnostic, Fault, Kind, Mismatch};

impl Tracer<'_> {
    /// None if the name is no builtin, or the builtin does not take such arguments.
    pub fn builtin(&mut self, name: &str, args: &[Val], keywords: &Keywords) -> Traced<Option<Val>> {
        let named = match (name, keywords) {
            ("zip", [(keyword, strict)]) if &**keyword == "strict" => {
                let arguments = [Val::tuple(args.to_vec()), strict.clone()];
                return self.method("__strict_zip__", &arguments).map(Some);
            }
            (_, []) => None,
            ("enumerate", [(keyword, start)]) if &**keyword == "start" => Some(start.clone()),
            _ => return Ok(None),
        };
        let args = &[args, named.as_slice()].concat()[..];
        Ok(Some(match (name, args) {
            ("range" | "prange", [_] | [_, _] | [_, _, _]) => self.range(args, name == "prange")?,
            ("len", [val]) => Val::int(self.length(val)?),
            ("enumerate", [iterable, start @ ..]) if start.len() < 2 => {
                let iterable = &self.iterable(iterable)?;
                if iterable.is_generator() {
                    return self.method("__enumerate__", &[std::slice::from_ref(iterable), start].concat()).map(Some);
                }
                self.length(iterable)?;
                let start = match start {
                    [start] => Val::int(self.exact_integer(start, "the start of `enumerate`")?),
                    _ => self.int(0),
                };
                Val::inner(Inner::Enumerate, [iterable.clone(), start])
            }
            ("zip", _) => self.zip(args)?,
            ("next", [iterator, ..]) if is_description(iterator) || iterator.is_generator_state() => {
                self.method("__first__", args)?
            }
            ("next", [_] | [_, _]) => self.method("__next__", args)?,
            ("reversed", [val]) if let Some(reversed) = self.special_method(val, "__reversed__")? => reversed,
            ("reversed", [iterable]) => {
                let iterable = &self.sequence(iterable)?;
                let length = self.length(iterable)?;
                Val::inner(Inner::Reversed, [iterable.clone(), Val::int(self.b.binary_int(Binary::Sub, length, 1))])
            }
            ("literal_unroll", [iterable]) => match self.constant_items(iterable)? {
                Some(items) => Val::inner(Inner::Unrolled, items),
                None => iterable.clone(),
            },
            ("slice", [stop]) => Val::Group(Group::Slice, [Val::NONE, stop.clone(), Val::NONE].into()),
            ("slice", [_, _] | [_, _, _]) => {
                Val::Group(Group::Slice, args.iter().cloned().chain([Val::NONE]).take(3).collect())
            }
            ("tuple", []) => Val::tuple([]),
            ("tuple", [iterable]) => self.as_tuple(iterable)?,
            ("bool", []) => self.bool(false),
            ("bool" | "operator.truth", [val]) => Val::bool(self.truth(val)?),
            ("operator.index", [val]) => self.python_index(val)?,
            ("int", [] | [_]) => self.python_number(DType::Int64, args)?,
            ("float", [] | [_]) => self.python_number(DType::Float64, args)?,
            ("complex", [] | [_]) => self.python_number(DType::Complex128, args)?,
            ("complex", [Val::Scalar(re), Val::Scalar(im)]) => Val::Scalar(self.complex(*re, *im)),
            ("divmod", [Val::Scalar(_), Val::Scalar(_)]) => {
                let mut part = |operator| self.infix(Infix::Arithmetic(operator), false, &args[0], &args[1]);
                Val::tuple([part(Operator::FloorDiv)?, part(Operator::Mod)?])
            }
            ("isinstance", [Val::Group(Group::Inner(Inner::ListLiteral(_)), _), classes]) => {
                // The library sees a display as a tuple, and any list answers for it.
                let list = Val::placeholder(&Type::List(Box::new(Type::NONE)), &mut self.b);
                self.call_target(&CallTarget::Method("__isinstance__".into()), &[list, classes.clone()], &[])?
            }
            ("isinstance", [caught @ Val::Group(Group::Inner(Inner::Raised(_)), _), classes]) => {
                Val::bool(self.is_raised_instance(caught, classes)?)
            }
            ("isinstance", [Val::Group(Group::Inner(Inner::Exception(class)), _), classes]) => {
                let class = match class {
                    Some(class) => Val::Static(Static::Object(*class)),
                    None => self.support("AssertionError")?,
                };
                self.evaluate_support("is_subclass", &[classes.clone(), class])?
            }
            ("isinstance", [_, _]) => self.call_target(&CallTarget::Method("__isinstance__".into()), args, &[])?,
            ("operator.getitem", [container, index]) => self.get_item(container, index)?,
            ("operator.setitem", [container, index, val]) => {
                self.set_item(container, index, val).map(|()| Val::NONE)?
            }
            ("operator.contains", [container, item]) => self.contains(container, item)?,
            ("operator.is_" | "operator.is_not", [a, b]) => {
                let same = self.is_same(a, b)?;
                Val::bool(if name == "operator.is_" { same } else { self.b.not(same) })
            }
            _ if let Some(name) = name.strip_prefix("operator.") => return self.operator_function(name, args),
            _ => return self.class_builtin(name, args),
        }))
    }

    fn operator_function(&mut self, name: &str, args: &[Val]) -> Traced<Option<Val>> {
        match args {
            [a, b] if let Some(row) = INFIX.iter().find(|row| row.1 == name || row.2 == name) => {
                self.infix(row.0, row.2 == name, a, b).map(Some)
            }
            [val] if let Some(row) = PREFIX.iter().find(|row| row.1 == name) => self.prefix(row.0, val).map(Some),
            _ => Ok(None),
        }
    }

    pub fn as_tuple(&mut self, iterable: &Val) -> Traced {
        if let Some(unrolled) = self.unrolled_generator(iterable)? {
            return self.method("__items__", &[unrolled]);
        }
        if let Some(items) = self.expected_items(iterable)? {
            return Ok(Val::tuple(items));
        }
        if !iterable.is_generator_state()
            && let Some(items) = self.constant_items(iterable)?
        {
            return Ok(Val::tuple(items));
        }
        if !self.in_library() {
            return self.method("__tuple__", std::slice::from_ref(iterable));
        }
        let message = format!("a tuple's length must be known when compiling, but {}", self.subject(iterable));
        let error = Diagnostic::new("needs-constant", message).fault(Fault::NeedsConstant);
        Err(error.help("write out the items, as in `(a[0], a[1])`").into())
    }

    /// A generator expression over a sequence of constant length, with its loop written out.
    pub fn unrolled_generator(&mut self, val: &Val) -> Traced<Option<Val>> {
        let Val::Group(group @ Group::Inner(Inner::Generator(closure)), args) = val else { return Ok(None) };
        let code = self.closures[*closure].program.code.clone();
        // A generator expression has its iterable as a parameter of this name.
        let Some(at) = code.varnames.iter().position(|name| &**name == ".0") else { return Ok(None) };
        let Some(items) = self.constant_items(&args[at])? else { return Ok(None) };
        let mut args = args.to_vec();
        args[at] = Val::inner(Inner::Unrolled, items);
        Ok(Some(Val::Group(group.clone(), args.into())))
    }

    fn python_number(&mut self, dtype: DType, args: &[Val]) -> Traced {
        let number = match args {
            [val] if val.as_number() != val => return self.python_number(dtype, &[val.as_number().clone()]),
            [Val::Static(Static::Str(text))]
                if dtype == DType::Float64
                    && let Ok(parsed) = text.trim().parse() =>
            {
                Scalar::new(dtype, self.b.float(oxjit_ir::Ty::F64, parsed))
            }
            [] => self.b.number(dtype, 0),
            // The library converts a uint64 for its bits, unless it is a constant.
            &[Val::Scalar(x)]
                if (x.dtype, dtype) == (DType::UInt64, DType::Int64)
                    && (!self.in_library() || self.b.known_integer(x).is_some()) =>
            {
                self.python_int(x)
            }
            [Val::Scalar(x)] if x.kind() < Kind::Complex || dtype.kind() == Kind::Complex => self.b.convert(*x, dtype),
            [val] if val.has_class() || val.as_str().is_some() => {
                let names = match dtype.kind() {
                    Kind::Complex => &["__complex__", "__float__", "__index__"][..],
                    Kind::Float => &["__float__", "__index__"],
                    _ => &["__int__", "__index__"],
                };
                let name = names.iter().find(|name| self.host.has_method(&val.ty(), name).unwrap_or(false));
                let name = name.unwrap_or(&names[0]);
                let number = self.method(name, args)?;
                return self.python_number(dtype, &[number]);
            }
            [Val::Array(_)] => {
                let element = self.call_target(&CallTarget::Method("item".into()), args, &[])?;
                return self.python_number(dtype, &[element]);
            }
            _ => {
                let message = format!("{}, which cannot be converted to {dtype}", self.subject(&args[0]));
                return Err(Diagnostic::new("bad-cast", message)
                    .mismatch(Mismatch::Operand)
                    .help("convert a real number; for a complex one, take `.real` or `abs(...)`")
                    .into());
            }
        };
        Ok(Val::Scalar(number.weak_if(true)))
    }

    fn complex(&mut self, re: Scalar, im: Scalar) -> Scalar {
        let single = re.dtype == DType::Float32 && im.dtype == DType::Float32;
        let dtype = if single { DType::Complex64 } else { DType::Complex128 };
        let (x, y) = (self.b.convert(re, dtype), self.b.convert(im, dtype));
        if re.im.is_none() && im.im.is_none() {
            return Scalar::from_parts(dtype, &[x.re, y.re]).weak_if(!single);
        }
        let turned = Scalar::from_parts(dtype, &[self.b.unary(oxjit_ir::Unary::FNeg, y.im.unwrap_or(y.re)), y.re]);
        self.b.arithmetic(Operator::Add, x, turned, Rules::Element).unwrap_or(x).weak_if(true)
    }

    /// `np.float32(x)` and its kin.
    pub fn cast(&mut self, dtype: DType, args: &[Val]) -> Traced {
        match args {
            [Val::Scalar(x)] => Ok(Val::Scalar(self.b.convert(*x, dtype))),
            [Val::Array(array)] if array.ndim > 0 => Ok(Val::Array(self.copy_as(*array, dtype, array.layout))),
            [val] if val.as_number() != val => self.cast(dtype, &[val.as_number().clone()]),
            [val] if val.is_struct() && self.host.has_method(&val.ty(), "astype")? => {
                self.method("astype", &[val.clone(), Val::Static(Static::DType(dtype))])
            }
            [val @ (Val::Group(..) | Val::List(_))] if !matches!(val, Val::Group(Group::Text, _)) => self.call_target(
                &CallTarget::Method("__array__".into()),
                &[val.clone(), Val::Static(Static::DType(dtype))],
                &[],
            ),
            _ => {
                let number = self.python_number(
                    if dtype.kind() == Kind::Complex { dtype } else { dtype.join(DType::Int64) },
                    args,
                )?;
                self.cast(dtype, &[number])
            }
        }
    }
}
