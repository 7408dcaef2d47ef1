//! Iterables, each seen as a length and a way to get its n-th item.

use crate::bytecode::unsupported;
use crate::trace::{Stop, Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{Group, Static};
use oxjit_ir::numeric::{Scalar, Subscript};
use oxjit_ir::{Binary, Compare, DType, Diagnostic, Mismatch, Piece, Site, Value, Values};

/// Writing out more iterations than this would take too long to compile.
const MAX_UNROLLED: i64 = 1024;
const MAX_LETTERS_UNROLLED: usize = 2;

fn int_member(members: &[Val], at: usize) -> Value {
    members[at].leaves()[0]
}

impl Tracer<'_> {
    /// Resolves a union to the one type that a loop can walk, raising if it holds another.
    pub fn sole_iterable(&mut self, val: &Val) -> Traced {
        let val = self.split(std::slice::from_ref(val), &mut |tracer, vals| match tracer.iterable(&vals[0])? {
            generator if generator.is_generator() => Ok(generator),
            val => tracer.length(&val).map(|_| val),
        })?;
        if !matches!(&val, Val::Union(_, variants) if variants.iter().any(Val::is_generator)) {
            return Ok(val);
        }
        // Only one generator can run in place.
        let states = self.split(&[val], &mut |tracer, vals| tracer.generator_state(&vals[0]))?;
        self.method("__resumed__", &[Val::tuple([states])])
    }

    /// What a loop over the value walks: a generator, or something with a length and items.
    pub fn iterable(&mut self, val: &Val) -> Traced {
        if val.is_generator_state() {
            return self.method("__resumed__", &[Val::tuple([val.clone()])]);
        }
        if let Some(members) = self.class_items(val)? {
            return Ok(members);
        }
        if let Some(own) = self.call_own("__iter__", std::slice::from_ref(val))? {
            return if own.as_instance().is_some() && self.host.has_method(&own.ty(), "__next__")? {
                self.method("__stepped__", &[own])
            } else if own.ty() == val.ty() {
                Err(unsupported("an `__iter__` that gives its own object, which has no `__next__`").into())
            } else {
                self.iterable(&own)
            };
        }
        let val = &if val.items().is_some() || val.is_generator() { val.clone() } else { self.with_strings(val)? };
        if val.as_str().is_some_and(|text| text.len() > MAX_LETTERS_UNROLLED) && !self.in_library() {
            return self.run_time_text(val);
        }
        match self.special_method(val, "__iter__")? {
            Some(inner) if inner.ty() != val.ty() => self.iterable(&inner),
            _ => Ok(val.clone()),
        }
    }

    /// The members of an enum, if the value is its class.
    fn class_items(&mut self, val: &Val) -> Traced<Option<Val>> {
        let Val::Static(Static::Object(_)) = val else { return Ok(None) };
        Ok(Some(self.evaluate_support("class_items", std::slice::from_ref(val))?).filter(|items| *items != Val::NONE))
    }

    /// The same, with a generator's items collected in a list.
    pub fn sequence(&mut self, val: &Val) -> Traced {
        let iterable = self.iterable(val)?;
        if iterable.is_generator() { self.method("__list__", &[iterable]) } else { Ok(iterable) }
    }

    pub fn length(&mut self, val: &Val) -> Traced<Value> {
        Ok(match val {
            _ if let Some(items) = val.items() => self.b.int(items.len() as i64),
            _ if let Some(members) = self.class_items(val)? => self.length(&members)?,
            Val::Array(array) if array.ndim > 0 => self.b.dim(array.value, 0),
            Val::List(list) => self.list_length(list),
            Val::Group(Group::Text, points) => self.length(&points[0])?,
            _ if let Some(length) = self.special_method(val, "__len__")? => self.integer(&length, "a length")?,
            Val::Union(..) => {
                let mut length = |tracer: &mut Self, vals: &[Val]| tracer.length(&vals[0]).map(Val::int);
                self.split(std::slice::from_ref(val), &mut length)?.leaves()[0]
            }
            Val::Static(Static::Str(text)) => self.b.int(text.chars().count() as i64),
            Val::Group(Group::Range { .. }, bounds) => self.range_length(bounds),
            Val::Group(Group::Inner(Inner::Unrolled), items) => self.b.int(items.len() as i64),
            Val::Group(Group::Inner(Inner::Enumerate | Inner::Reversed), members) => self.length(&members[0])?,
            Val::Group(Group::Inner(Inner::Indices { .. }), _) => self.b.product(&val.leaves()),
            Val::Group(Group::Inner(Inner::Zip), members) => {
                let lengths = members.iter().map(|member| self.length(member)).collect::<Traced<Values>>()?;
                let shortest = lengths.into_iter().reduce(|a, b| self.b.binary(Binary::SMin, a, b));
                shortest.unwrap_or_else(|| self.b.int(0))
            }
            _ => {
                let help = match val {
                    Val::Scalar(_) => "it is one number; to count up to it, use `range(n)`",
                    _ => "use an array, a tuple, a list or a range",
                };
                let message = format!("{}, so it has no length and no items to go through", self.subject(val));
                return Err(Diagnostic::new("not-iterable", message).mismatch(Mismatch::Operand).help(help).into());
            }
        })
    }

    /// Whether there is no item at a position, now that the lists in an iterable may have grown or shrunk.
    pub fn is_exhausted(&mut self, val: &Val, at: Value) -> Traced<Value> {
        match val {
            Val::Group(Group::Inner(Inner::Enumerate), members) => self.is_exhausted(&members[0], at),
            Val::Group(Group::Inner(Inner::Reversed), members) => {
                let from_end = self.b.sub(int_member(members, 1), at);
                let is_before = self.b.compare_int(Compare::SLt, from_end, 0);
                let is_after = self.is_exhausted(&members[0], from_end)?;
                Ok(self.b.or(is_before, is_after))
            }
            Val::Group(Group::Inner(Inner::Zip), members) if let Some((first, others)) = members.split_first() => {
                others.iter().try_fold(self.is_exhausted(first, at)?, |any, member| {
                    self.is_exhausted(member, at).map(|this| self.b.or(any, this))
                })
            }
            _ => self.length(val).map(|length| self.b.compare(Compare::SLe, length, at)),
        }
    }

    /// The extents of the loop that walks an iterable.
    pub fn extents(&mut self, val: &Val) -> Traced<Values> {
        match val {
            Val::Group(Group::Inner(Inner::Indices { .. }), _) => Ok(val.leaves()),
            _ => Ok([self.length(val)?][..].into()),
        }
    }

    /// The item at an index within [`Tracer::extents`].
    pub fn item_at(&mut self, val: &Val, index: &[Value]) -> Traced {
        match val {
            Val::Group(Group::Inner(Inner::Indices { .. }), _) => Ok(Val::ints(index)),
            _ => self.item(val, index[0]),
        }
    }

    /// The item at a position below [`Tracer::length`].
    pub fn item(&mut self, val: &Val, at: Value) -> Traced {
        Ok(match val {
            _ if let Some(items) = val.items() => self.pick(items, at)?,
            &Val::Array(array) if array.ndim == 1 => Val::Scalar(self.b.element(array, &[at])),
            &Val::Array(array) => {
                let mut subscripts = vec![Subscript::ALL; array.rank()];
                subscripts[0] = Subscript::At(at);
                Val::Array(self.b.subscript(array, &subscripts))
            }
            Val::List(list) => self.list_item(list, at)?,
            Val::Union(..) => self.split(std::slice::from_ref(val), &mut |tracer, vals| tracer.item(&vals[0], at))?,
            _ if val.has_class() || (val.as_str().is_some() && self.b.func.as_int(at).is_none()) => {
                let name = if self.host.has_method(&val.ty(), "_item")? { "_item" } else { "__getitem__" };
                self.method(name, &[val.clone(), Val::int(at)])?
            }
            Val::Static(Static::Str(text)) => {
                let letters: Vec<_> = text.chars().map(|c| Val::Static(Static::Str(c.to_string().into()))).collect();
                self.pick(&letters, at)?
            }
            Val::Group(Group::Range { .. }, bounds) => self.range_item(bounds, at),
            Val::Group(Group::Inner(Inner::Unrolled), items) => self.pick(items, at)?,
            Val::Group(Group::Inner(Inner::Enumerate), members) => {
                Val::tuple([Val::int(self.b.add(at, int_member(members, 1))), self.item(&members[0], at)?])
            }
            Val::Group(Group::Inner(Inner::Zip), members) => {
                Val::tuple(members.iter().map(|member| self.item(member, at)).collect::<Traced<Vec<_>>>()?)
            }
            Val::Group(Group::Inner(Inner::Reversed), members) => {
                let from_end = self.b.sub(int_member(members, 1), at);
                self.item(&members[0], from_end)?
            }
            _ => Val::ints(&self.b.unravel(at, &val.leaves())),
        })
    }

    /// One of several values, by a position in range.
    pub fn pick(&mut self, items: &[Val], at: Value) -> Traced {
        if let Some(item) = self.b.func.as_int(at).and_then(|at| items.get(at as usize)) {
            return Ok(item.clone());
        }
        let Some((last, others)) = items.split_last() else {
            self.b.seal();
            return Err(Stop::Diverges);
        };
        if items.iter().all(|item| matches!(item, Val::Scalar(_))) {
            return others.iter().enumerate().try_rfold(last.clone(), |rest, (position, item)| {
                let is_here = self.b.compare_int(Compare::Eq, at, position as i64);
                self.choose(is_here, item, &rest)
            });
        }
        let cells = self.state.cells.clone();
        self.gather(|tracer, label| {
            for (position, item) in others.iter().enumerate() {
                let is_here = tracer.b.compare_int(Compare::Eq, at, position as i64);
                tracer.b.open_if();
                tracer.depart_with(label, item.clone());
                tracer.b.close_if(is_here);
                tracer.state.cells = cells.clone();
            }
            tracer.depart_with(label, last.clone());
            Ok(())
        })
    }

    /// One of two values, without a branch.
    pub fn choose(&mut self, condition: Value, then: &Val, otherwise: &Val) -> Traced {
        let ty = then.ty().join(&otherwise.ty());
        let then = self.widen(then, &ty)?.leaves();
        let otherwise = self.widen(otherwise, &ty)?.leaves();
        let pairs = self.b.flatten(&then).into_iter().zip(self.b.flatten(&otherwise));
        let words: Values = pairs.map(|(a, b)| self.b.select(condition, a, b)).collect();
        Ok(Val::from_leaves(&ty, &mut self.b.unflatten(&words, &ty.leaves()).into_iter()))
    }

    /// The items, if the loop over them must be written out because their types differ or it was asked for.
    pub fn unrolled_items(&mut self, val: &Val) -> Traced<Option<Vec<Val>>> {
        fn differs(val: &Val) -> bool {
            match val {
                _ if let Some(items) = val.items() => {
                    items.len() < 2 || items.iter().any(|item| item.ty() != items[0].ty())
                }
                Val::Static(_) | Val::Group(Group::Inner(Inner::Unrolled), _) => true,
                Val::Group(Group::Inner(Inner::Indices { .. }), extents) => extents.is_empty(),
                Val::Group(Group::Inner(_), members) => members.iter().any(differs),
                _ => false,
            }
        }
        if differs(val) { self.constant_items(val) } else { Ok(None) }
    }

    /// The items, if their number is a constant.
    pub fn constant_items(&mut self, val: &Val) -> Traced<Option<Vec<Val>>> {
        let val =
            &if val.as_str().is_some() || matches!(val, Val::Union(..)) { val.clone() } else { self.iterable(val)? };
        if val.is_generator() {
            return Ok(None);
        }
        let length = self.length(val)?;
        let Some(length) = self.b.func.as_int(length).filter(|&length| length <= MAX_UNROLLED) else {
            return Ok(None);
        };
        self.first_items(val, length as usize).map(Some)
    }

    pub fn first_items(&mut self, val: &Val, count: usize) -> Traced<Vec<Val>> {
        let mut item = |at: usize| {
            let at = self.b.int(at as i64);
            self.item(val, at)
        };
        (0..count).map(&mut item).collect()
    }

    /// The items of something that must have exactly `count`.
    pub fn unpack(&mut self, val: &Val, count: usize) -> Traced<Vec<Val>> {
        let val = &if val.as_str().is_some() { val.clone() } else { self.iterable(val)? };
        // One item too many is enough to know, and a generator may be endless.
        let enough = self.int(count as i64 + 1);
        let val = &if val.is_generator() { self.method("__leading__", &[val.clone(), enough])? } else { val.clone() };
        let length = self.length(val)?;
        if val.items().is_some_and(|items| items.len() != count) {
            let message = format!("{}, which cannot be unpacked into {count} variables", self.subject(val));
            let help = "write one variable for each item; an array's `shape` has one for each dimension";
            return Err(Diagnostic::new("unpack-count", message).mismatch(Mismatch::Operand).help(help).into());
        }
        let fits = self.b.compare_int(Compare::Eq, length, count as i64);
        let message = [Piece::text(format!("expected {count} values to unpack, got ")), Piece::Int];
        self.b.check(fits, Site::new("ValueError", message), &[length]);
        self.first_items(val, count)
    }

    /// An integer that counts or indexes, as an int64.
    pub fn integer(&mut self, val: &Val, role: &str) -> Traced<Value> {
        let scalar: Option<Scalar> = match *val.as_number() {
            Val::Scalar(scalar) => Some(scalar),
            Val::Array(array) if array.ndim == 0 => Some(self.b.element(array, &[])),
            Val::Union(..) => {
                let mut convert = |tracer: &mut Self, vals: &[Val]| tracer.integer(&vals[0], role).map(Val::int);
                return Ok(self.split(std::slice::from_ref(val), &mut convert)?.leaves()[0]);
            }
            _ => None,
        };
        if let Some(scalar) = scalar.filter(|scalar| scalar.dtype.is_integral()) {
            return Ok(self.b.convert(scalar, DType::Int64).re);
        }
        let help = match val {
            _ if scalar.is_some() => "convert it with `int(...)`, and divide with `//`, since `/` always gives a float",
            Val::Array(_) | Val::List(_) => "use `len(...)` for its length, or one element of it",
            _ if val.items().is_some() => {
                "use one item of it, as in `a.shape[0]`, or spread it over arguments with `*`"
            }
            _ => "use an integer",
        };
        Err(Diagnostic::new("not-an-integer", format!("{role} must be an integer, but {}", self.subject(val)))
            .mismatch(Mismatch::Integer)
            .help(help)
            .into())
    }
}
