//! Square brackets with integers, slices, `None` and `...`. The library has the rest.

use crate::trace::{Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{Group, Static};
use oxjit_ir::numeric::{Array, Operand, Subscript};
use oxjit_ir::{Diagnostic, Fault, Kind, Mismatch, OpKind, Piece, Site, Ty, Value};

/// What a basic index picks from an array.
enum Selection {
    Element(Vec<Value>),
    View(Array),
}

fn is_position(val: &Val) -> bool {
    match val.as_number() {
        Val::Scalar(scalar) => scalar.kind() != Kind::Bool,
        Val::Array(array) => array.ndim == 0 && array.dtype.kind() != Kind::Bool,
        _ => matches!(val, Val::Union(..)),
    }
}

impl Tracer<'_> {
    pub fn get_item(&mut self, container: &Val, index: &Val) -> Traced {
        self.split(&[container.clone(), index.clone()], &mut |tracer, vals| tracer.get_variant(vals))
    }

    fn get_variant(&mut self, vals: &[Val]) -> Traced {
        let container = &vals[0];
        let index = &vals[1];
        let is_sequence =
            container.items().is_some() || matches!(container, Val::List(_) | Val::Group(Group::Range { .. }, _));
        match (container, index) {
            // The library indexes a tuple to reach its items.
            _ if !self.in_library()
                && let Some(item) = self.call_own("__getitem__", vals)? =>
            {
                Ok(item)
            }
            (&Val::Array(array), _) if let Some(selection) = self.select(array, index)? => Ok(match selection {
                Selection::Element(index) => Val::Scalar(self.b.element(array, &index)),
                Selection::View(view) => self.named_after(container, Val::Array(view)),
            }),
            _ if (is_sequence || container.as_str().is_some()) && matches!(index.as_number(), Val::Scalar(_)) => {
                let at = self.sequence_position(container, index)?;
                self.item(container, at)
            }
            (Val::Group(Group::Tuple | Group::Named(..), items), Val::Group(Group::Slice, bounds)) => {
                self.slice_tuple(items, bounds)
            }
            (Val::Static(Static::Object(_)), _) if let Some(reader) = self.class_subscript(container)? => {
                self.call(&reader, vals, &[])
            }
            (Val::Group(Group::Inner(Inner::ListLiteral(_)), _), _) => {
                let list = self.materialise(container.clone())?;
                self.library_operator("getitem", &[list, index.clone()])
            }
            _ => self.library_operator("getitem", vals),
        }
    }

    /// The body for square brackets after a class, such as an enum.
    fn class_subscript(&mut self, class: &Val) -> Traced<Option<Val>> {
        Ok(Some(self.evaluate_support("class_subscript", std::slice::from_ref(class))?)
            .filter(|body| *body != Val::NONE))
    }

    pub fn set_item(&mut self, container: &Val, index: &Val, val: &Val) -> Traced<()> {
        self.split(&[container.clone(), index.clone(), val.clone()], &mut |tracer, vals| {
            match (&vals[0], vals[1].as_number(), vals[2].as_number().as_operand()) {
                (&Val::Array(array), index, Some(source)) if let Some(selection) = tracer.select(array, index)? => {
                    tracer.check_store(array, source.dtype())?;
                    match (selection, source) {
                        (Selection::Element(index), Operand::Scalar(element)) => {
                            tracer.check_narrowing(element, array.dtype);
                            tracer.b.set_element(array, &index, element)
                        }
                        (Selection::Element(index), Operand::Array(row)) => {
                            let shape = tracer.b.shape(row.value);
                            let size = tracer.b.product(&shape);
                            let is_single = tracer.b.compare_int(oxjit_ir::Compare::Eq, size, 1);
                            let message = [
                                Piece::text("one element is being set to an array of shape "),
                                Piece::Shape(shape.len()),
                                Piece::text("; is an index such as `[i]` missing on the right?"),
                            ];
                            tracer.b.check(is_single, Site::new("ValueError", message), &shape);
                            let cell =
                                tracer.b.subscript(array, &index.into_iter().map(Subscript::At).collect::<Vec<_>>());
                            tracer.assign(cell, source)?;
                        }
                        (Selection::View(view), _) => tracer.assign(view, source)?,
                    }
                }
                (Val::List(list), Val::Scalar(_), _) => {
                    let at = tracer.sequence_position(&vals[0], &vals[1])?;
                    tracer.set_list_item(list, at, &vals[2])?;
                }
                _ => _ = tracer.library_operator("setitem", vals)?,
            }
            Ok(Val::NONE)
        })?;
        Ok(())
    }

    /// None if the index is not a basic one.
    fn select(&mut self, array: Array, index: &Val) -> Traced<Option<Selection>> {
        let items = match index {
            Val::Group(Group::Tuple | Group::Named(..), items) => &items[..],
            single => std::slice::from_ref(single),
        };
        let takes_axis = |item: &&Val| is_position(item) || matches!(item, Val::Group(Group::Slice, _));
        let count = |wanted: Static| items.iter().filter(|&item| *item == Val::Static(wanted.clone())).count();
        let used = items.iter().filter(takes_axis).count();
        let ellipses = count(Static::Ellipsis);
        if used + ellipses + count(Static::None) < items.len() || ellipses > 1 {
            return Ok(None);
        }
        let Some(unused) = array.rank().checked_sub(used) else {
            let message = format!("{}, but it is given {used} indices", self.subject(&Val::Array(array)));
            return Err(Diagnostic::new("too-many-indices", message)
                .mismatch(Mismatch::Operand)
                .help("use one index for each dimension at most")
                .into());
        };
        let mut subscripts = Vec::new();
        let mut axis = 0;
        for item in items.iter().chain((ellipses == 0).then_some(&Val::Static(Static::Ellipsis))) {
            match item {
                Val::Static(Static::None) => subscripts.push(Subscript::NewAxis),
                Val::Static(_) => subscripts.extend(vec![Subscript::ALL; unused]),
                Val::Group(Group::Slice, bounds) => subscripts.push(self.slice_bounds(bounds)?),
                _ => {
                    let extent = self.b.dim(array.value, axis);
                    let place = self.name_of(&Val::Array(array)).map_or(String::new(), |name| format!(" of `{name}`"));
                    let checked = self.options().boundscheck;
                    subscripts.push(Subscript::At(self.position(
                        item,
                        extent,
                        &format!("axis {axis}{place}"),
                        checked,
                    )?));
                }
            }
            axis = subscripts.iter().filter(|subscript| !matches!(subscript, Subscript::NewAxis)).count();
        }
        let position = |subscript: &Subscript| if let Subscript::At(at) = subscript { Some(*at) } else { None };
        Ok(Some(match subscripts.iter().map(position).collect() {
            Some(index) if ellipses == 0 => Selection::Element(index),
            _ => Selection::View(self.b.subscript(array, &subscripts)),
        }))
    }

    pub fn slice_bounds(&mut self, bounds: &[Val]) -> Traced<Subscript> {
        let mut bound = |at: usize| match &bounds[at] {
            Val::Static(Static::None) => Ok(None),
            given => self.clamped_integer(given, "a slice's bound").map(Some),
        };
        Ok(Subscript::Slice { start: bound(0)?, stop: bound(1)?, step: bound(2)? })
    }

    /// An index as a position in `0..extent`.
    fn position(&mut self, index: &Val, extent: Value, place: &str, checked: bool) -> Traced<Value> {
        let wraps = !matches!(index, Val::Scalar(scalar) if scalar.kind() == Kind::Unsigned);
        let at = if wraps { self.clamped_integer(index, "an index")? } else { self.integer(index, "an index")? };
        let middle = Piece::text(format!(" is out of bounds for {place} with size "));
        let message = [Piece::text("index "), if wraps { Piece::Int } else { Piece::UInt }, middle, Piece::Int];
        Ok(self.b.value(
            OpKind::Index { wraps, check: checked.then(|| Site::new("IndexError", message)) },
            &[at, extent],
            Ty::I64,
        ))
    }

    fn sequence_position(&mut self, sequence: &Val, index: &Val) -> Traced<Value> {
        let length = self.length(sequence)?;
        let name = self.name_of(sequence);
        if let (Some(items), Some(at)) = (sequence.items(), self.known_int(index))
            && !(-(items.len() as i64)..items.len() as i64).contains(&at)
        {
            let mut error =
                Diagnostic::new("index-out-of-range", format!("{}, so it has no item {at}", self.subject(sequence)))
                    .mismatch(Mismatch::Operand);
            if let Some(array) = name.as_ref().and_then(|name| name.strip_suffix(".shape")) {
                let plural = if items.len() == 1 { "" } else { "s" };
                error = error.note(format!("`{array}` has {} dimension{plural}", items.len()));
            }
            return Err(error
                .help("positions count from 0, and an array's `shape` has one item for each dimension")
                .into());
        }
        self.position(index, length, &name.map_or(sequence.ty().to_string(), |name| format!("`{name}`")), true)
    }

    fn slice_tuple(&mut self, items: &[Val], bounds: &[Val]) -> Traced {
        let (Subscript::Slice { start, stop, step }, extent) =
            (self.slice_bounds(bounds)?, self.b.int(items.len() as i64))
        else {
            return Err(Diagnostic::internal("a slice has no bounds").into());
        };
        let (start, step, length) = self.b.resolve_slice(start, stop, step, extent);
        let [Some(start), Some(step), Some(length)] = [start, step, length].map(|value| self.b.func.as_int(value))
        else {
            return Err(Diagnostic::new(
                "needs-constant",
                "a tuple can be sliced only between constants, as its length is part of its type",
            )
            .fault(Fault::NeedsConstant)
            .help("convert it with `np.array(...)` first")
            .into());
        };
        Ok(Val::tuple((0..length).map(|at| items[(start + at * step) as usize].clone())))
    }
}
