//! The functions of `oxjit._frontend.primitives`, on which the library is written. Each is documented there.

use crate::trace::values::operators::INFIX;
use crate::trace::{Keywords, Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{Group, Static};
use oxjit_ir::abi::{Param, Routine};
use oxjit_ir::numeric::{Array, Operator, Rules, Scalar, Subscript};
use oxjit_ir::{
    ArrayTy, Binary, Callee, Cast, DType, Diagnostic, Kind, Layout, Math, Mismatch, OpKind, Piece, Site, Ty, Unary,
    Values,
};

const UNARY: [(&str, Unary); 9] = [
    ("sqrt", Unary::Sqrt),
    ("floor", Unary::Floor),
    ("ceil", Unary::Ceil),
    ("trunc", Unary::Trunc),
    ("rint", Unary::Round),
    ("count_ones", Unary::CountOnes),
    ("leading_zeros", Unary::LeadingZeros),
    ("trailing_zeros", Unary::TrailingZeros),
    ("reverse_bits", Unary::ReverseBits),
];

const EXTREMA: [(&str, Operator); 4] =
    [("min", Operator::Min), ("max", Operator::Max), ("minimum", Operator::Minimum), ("maximum", Operator::Maximum)];

impl Tracer<'_> {
    pub fn primitive(&mut self, name: &str, args: &[Val], keywords: &Keywords) -> Traced {
        if let Some(result) = self.builtin(name, args, keywords)? {
            return Ok(result);
        }
        if let Some(result) = self.instance_primitive(name, args, keywords)? {
            return Ok(result);
        }
        if let Some(result) = self.object_primitive(name, args, keywords)? {
            return Ok(result);
        }
        if let Some(result) = self.derivative_primitive(name, args)? {
            return Ok(result);
        }
        if keywords.is_empty()
            && let Some(result) = self
                .array_primitive(name, args)?
                .map_or_else(|| self.other_primitive(name, args), |val| Ok(Some(val)))?
        {
            return Ok(result);
        }
        let named: String = keywords.iter().map(|keyword| format!(" with `{}=`", keyword.0)).collect();
        let message = format!("`{name}` cannot take {}{named}", self.describe_all(args));
        Err(Diagnostic::new("argument-types", message)
            .mismatch(Mismatch::Explained)
            .help("check the arguments' number, order and types")
            .into())
    }

    /// An integer or a tuple of them.
    pub fn integers(&mut self, val: &Val, role: &str) -> Traced<Values> {
        val.items()
            .map_or(std::slice::from_ref(val), |items| items)
            .iter()
            .map(|item| self.integer(item, role))
            .collect()
    }

    fn array_primitive(&mut self, name: &str, args: &[Val]) -> Traced<Option<Val>> {
        use Static::DType as D;
        let array = match (name, args) {
            ("map_elements", [kernel, operands @ ..]) => {
                let operands = self.signed_together(operands);
                return self
                    .map_elements(&operands, &mut |tracer, elements| tracer.call(kernel, elements, &[]))
                    .map(Some);
            }
            ("tabulate", [shape, element]) => {
                let shape = self.integers(shape, "an extent")?;
                self.tabulate(&shape, &mut |tracer, index| tracer.call(element, &[Val::ints(index)], &[]))?
            }
            ("allocate", [shape, Val::Static(D(dtype)), zeroed]) if let Some(zeroed) = self.known_int(zeroed) => {
                let shape = self.integers(shape, "an extent")?;
                let array = self.b.allocate(&shape, *dtype, zeroed != 0);
                self.mark_unwritten(array);
                array
            }
            ("at" | "put", [Val::Array(array), index, stored @ ..]) => {
                let index = self.integers(index, "an index")?;
                return Ok(match stored {
                    _ if index.len() != array.rank() => None,
                    [] => Some(Val::Scalar(self.b.element(*array, &index))),
                    [Val::Scalar(element)] => {
                        self.check_store(*array, element.dtype)?;
                        self.b.set_element(*array, &index, *element);
                        Some(Val::NONE)
                    }
                    _ => None,
                });
            }
            ("permuted", [Val::Array(array), Val::Group(_, order)]) => {
                let order: Vec<_> = order.iter().filter_map(|axis| Some(self.known_int(axis)? as usize)).collect();
                if order.len() != array.rank() || !(0..order.len()).all(|axis| order.contains(&axis)) {
                    return Ok(None);
                }
                self.b.permuted(*array, &order)
            }
            ("broadcast_to", [Val::Array(array), shape]) => {
                let shape = self.integers(shape, "an extent")?;
                let mismatch = |from: &[oxjit_ir::Value]| {
                    let message = [
                        Piece::text("cannot broadcast shape "),
                        Piece::Shape(from.len()),
                        Piece::text(" to "),
                        Piece::Shape(shape.len()),
                    ];
                    (Site::new("ValueError", message), [from, &shape].concat().into())
                };
                self.b.broadcast_to(*array, &shape, mismatch)
            }
            ("broadcast_shapes", shapes) => {
                let shapes =
                    shapes.iter().map(|shape| self.integers(shape, "an extent")).collect::<Traced<Vec<_>>>()?;
                return Ok(Some(Val::ints(&self.b.broadcast_shapes(&shapes))));
            }
            ("restride", [Val::Array(array), Val::Static(D(dtype)), offset, shape, strides]) => {
                return self.restride(*array, *dtype, offset, shape, strides);
            }
            ("address", [Val::Array(array)]) => {
                let data = self.b.data(array.value);
                return Ok(Some(Val::int(self.b.cast(Cast::Bits, data, oxjit_ir::Lane::I64))));
            }
            ("keep", [Val::Array(array)]) => {
                let owner = self.b.fields(array.value)[0];
                self.b.op(oxjit_ir::OpKind::Keep, &[owner], &[]);
                return Ok(Some(Val::NONE));
            }
            ("is_expression", [Val::Array(array)]) => {
                let is_map = crate::trace::calls::library::is_expression(&self.module, &self.b.func, array.value);
                return Ok(Some(self.bool(is_map)));
            }
            ("array_at", [address, Val::Array(anchor)]) if anchor.ndim == 1 => {
                let address = self.integer(address, "an address")?;
                let mut fields = self.b.fields(anchor.value);
                fields[1] = self.b.cast(Cast::Bits, address, oxjit_ir::Lane::Ptr);
                let ty = ArrayTy { element: anchor.dtype.element(), ndim: 1, layout: anchor.layout };
                Array { value: self.b.assemble(&fields, ty), writable: true, ..*anchor }
            }
            ("read_only", [Val::Array(array)]) => Array { writable: false, ..*array },
            _ => return Ok(None),
        };
        Ok(Some(Val::Array(array)))
    }

    fn restride(
        &mut self,
        parent: Array,
        dtype: DType,
        offset: &Val,
        shape: &Val,
        strides: &Val,
    ) -> Traced<Option<Val>> {
        let offset = self.integer(offset, "an offset")?;
        let shape = self.integers(shape, "an extent")?;
        let layout = match strides.as_str().map(|order| &**order) {
            Some("F") => Layout::F,
            Some(_) => Layout::C,
            None => Layout::Any,
        };
        let ty = ArrayTy { element: dtype.element(), ndim: shape.len() as u8, layout: layout.for_rank(shape.len()) };
        let strides = if layout == Layout::Any {
            self.integers(strides, "a stride")?
        } else {
            self.b.contiguous_strides(&shape, ty)
        };
        Ok((strides.len() == shape.len()).then(|| {
            let value = self.b.value(
                OpKind::Restride,
                &[&[parent.value, offset], &shape[..], &strides].concat(),
                Ty::Array(ty),
            );
            Val::Array(Array { writable: parent.writable, ..self.b.typed_array(value, dtype) })
        }))
    }

    fn other_primitive(&mut self, name: &str, args: &[Val]) -> Traced<Option<Val>> {
        Ok(Some(match (name, args) {
            ("device", [Val::Static(Static::Str(name)), args @ ..]) => return self.device(name, args),
            ("library_operation", [Val::Static(Static::Str(name)), Val::Static(Static::Object(bodies)), args @ ..]) => {
                self.library_operation(name, *bodies, args)?
            }
            ("indices" | "independent", [shape]) => {
                let extents = self.integers(shape, "an extent")?;
                Val::inner(Inner::Indices { independent: name == "independent" }, extents.into_iter().map(Val::int))
            }
            ("apply", [Val::Static(Static::Str(operation)), operands @ ..]) => {
                let scalars = operands.iter().map(|val| if let Val::Scalar(x) = val { Some(*x) } else { None });
                return scalars.collect::<Option<Vec<_>>>().map_or(Ok(None), |scalars| self.apply(operation, &scalars));
            }
            ("common_dtype", [_, ..]) => {
                let typed = |val: &Val| match val {
                    Val::Static(Static::DType(dtype)) => Some((*dtype, false)),
                    _ => Some((val.as_operand()?.dtype(), matches!(val, Val::Scalar(x) if x.weak))),
                };
                let common = |a: (DType, bool), b: (DType, bool)| (Rules::Element.common_type(a, b), a.1 && b.1);
                let types: Option<Vec<_>> = args.iter().map(typed).collect();
                return Ok(types
                    .and_then(|types| types.into_iter().reduce(common))
                    .map(|ty| Val::Static(Static::DType(ty.0))));
            }
            ("select", [condition, then @ Val::Scalar(_), otherwise @ Val::Scalar(_)]) => {
                let condition = self.truth(condition)?;
                self.choose(condition, then, otherwise)?
            }
            ("python_int", &[Val::Scalar(x)]) if x.dtype == DType::UInt64 => Val::Scalar(self.python_int(x)),
            ("bitcast", [Val::Scalar(x), Val::Static(Static::DType(dtype))])
                if x.dtype.element().lane.bits() == dtype.element().lane.bits()
                    && x.im.is_none()
                    && dtype.kind() != Kind::Complex =>
            {
                let stored = self.b.stored_parts(*x)[0];
                let bits = self.b.cast(Cast::Bits, stored, dtype.element().lane);
                Val::Scalar(self.b.loaded(*dtype, &[bits]))
            }
            ("constant", [Val::Static(Static::Object(function)), args @ ..]) => {
                let known: Vec<_> = args.iter().map(|arg| arg.known(&self.b)).collect();
                let constant = self.host.evaluate(*function, &known)?;
                self.constant(&constant)
            }
            ("slice_positions", [Val::Group(Group::Slice, bounds), extent]) => {
                let Subscript::Slice { start, stop, step } = self.slice_bounds(bounds)? else { return Ok(None) };
                let extent = self.integer(extent, "an extent")?;
                Val::ints(&<[_; 3]>::from(self.b.resolve_slice(start, stop, step, extent)))
            }
            ("runtime" | "distribution", [function, Val::Static(result), args @ ..]) => {
                let only_moves = function.as_str().is_some_and(|name| name.starts_with("oxjit_mask_"));
                if !only_moves && args.iter().any(Val::is_half_array) {
                    let message = "this function does not take arrays of 16-bit floats in compiled code";
                    let error = Diagnostic::new("argument-types", message).mismatch(Mismatch::Explained);
                    return Err(error.help("convert them with `.astype(np.float32)`").into());
                }
                for arg in args {
                    if let Val::List(list) = arg {
                        self.note_change(list);
                    }
                }
                let mut operands: Values = args.iter().flat_map(Val::leaves).collect();
                let callee = match (function.as_str(), self.known_int(function)) {
                    (Some(name), _) => {
                        let undeclared = || Diagnostic::internal(format!("`{name}` is not a declared routine"));
                        Callee::Routine(Routine::named(name).ok_or_else(undeclared)?)
                    }
                    (_, Some(address)) if name == "distribution" => {
                        Callee::Distribution(self.symbol_name(address as usize))
                    }
                    _ => {
                        operands.insert(0, self.integer(function, "an address")?);
                        Callee::Foreign
                    }
                };
                for (position, operand) in operands.iter_mut().enumerate() {
                    // The library writes 0 for no list.
                    if callee.param(position) == Some(Param::ChangedList) && self.b.func.as_int(*operand) == Some(0) {
                        *operand = self.b.constant(Ty::OBJECT, 0);
                    }
                }
                let dtype = if let Static::DType(dtype) = result { Some(*dtype) } else { None };
                let tys: Vec<_> = dtype.iter().map(|dtype| Ty::Scalar(dtype.lane())).collect();
                let results = self.b.op(OpKind::Extern(callee), &operands, &tys);
                dtype.map_or(Val::NONE, |dtype| Val::Scalar(Scalar::new(dtype.real(), results[0])))
            }
            ("linked", [entry, written, confined, args @ ..]) => {
                let arrays = args.iter().take_while(|arg| matches!(arg, Val::Array(_))).count();
                let (Some(entry), Some(written), Ok(arrays)) =
                    (self.known_int(entry), self.known_int(written), u8::try_from(arrays))
                else {
                    return Ok(None);
                };
                let (symbol, written) = (self.symbol_name(entry as usize), arrays.min(written as u8));
                let operands: Values = args.iter().flat_map(Val::leaves).collect();
                let confined = self.known_int(confined) == Some(1);
                self.b.op(
                    OpKind::Extern(Callee::Emitted { symbol, written, read: arrays - written, confined }),
                    &operands,
                    &[],
                );
                Val::NONE
            }
            ("refuse", [Val::Static(Static::Str(message)), Val::Static(Static::Str(help)), culprit @ ..]) => {
                let subject =
                    culprit.first().map_or(String::new(), |culprit| format!(", but {}", self.subject(culprit)));
                return Err(Diagnostic::new("argument-types", format!("{message}{subject}"))
                    .mismatch(Mismatch::Explained)
                    .help(&**help)
                    .into());
            }
            _ => return Ok(None),
        }))
    }

    fn apply(&mut self, operation: &str, operands: &[Scalar]) -> Traced<Option<Val>> {
        let is_uniform =
            |kind: fn(Kind) -> bool| operands.iter().all(|x| x.dtype == operands[0].dtype && kind(x.kind()));
        let floats = is_uniform(|kind| kind == Kind::Float);
        let integers = is_uniform(|kind| kind <= Kind::Signed);
        let parts: Values = operands.iter().map(|x| x.re).collect();
        let value = match (operation, operands) {
            (_, &[a, b]) if let Some(row) = INFIX.iter().find(|row| row.1 == operation) => {
                return self.scalar_infix(row.0, a, b, Rules::Element).map(Some);
            }
            (_, &[a, b]) if let Some(&(_, op)) = EXTREMA.iter().find(|row| row.0 == operation) => {
                let is_builtin = matches!(op, Operator::Min | Operator::Max);
                let rules = if is_builtin { Rules::Scalar { zero_division_raises: false } } else { Rules::Element };
                return Ok(self.b.arithmetic(op, a, b, rules).map(Val::Scalar));
            }
            ("neg", &[x]) => return Ok(self.b.negate(x, Rules::Element).map(Val::Scalar)),
            ("abs", &[x]) => return Ok(Some(Val::Scalar(self.b.absolute(x)))),
            ("fma", [a, _, _]) if floats => self.b.value(OpKind::Fma, &parts, self.b.ty(a.re)),
            ("copysign", [a, b]) if floats => self.b.binary(Binary::CopySign, a.re, b.re),
            (_, [x]) if let Some(&(_, op)) = UNARY.iter().find(|row| row.0 == operation) => {
                let counts_bits =
                    matches!(op, Unary::CountOnes | Unary::LeadingZeros | Unary::TrailingZeros | Unary::ReverseBits);
                if !(if counts_bits { integers } else { floats }) {
                    return Ok(None);
                }
                self.b.unary(op, x.re)
            }
            _ => match Math::from_name(operation).filter(|function| floats && function.arity() == operands.len()) {
                Some(function) => self.b.math(function, &parts),
                None => return Ok(None),
            },
        };
        Ok(Some(Val::Scalar(
            self.b.rounded(Scalar::new(operands[0].dtype, value)).weak_if(operands.iter().all(|x| x.weak)),
        )))
    }
}
