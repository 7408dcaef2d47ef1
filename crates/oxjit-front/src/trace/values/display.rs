//! Displays, comprehensions, starred targets, and the keyword arguments that the bytecode passes as dicts.

use crate::bytecode::Container;
use crate::trace::{Traced, Tracer};
use crate::value::{Inner, List, Val};
use crate::{CallTarget, Group, Known, Type};
use oxjit_ir::{Binary, Compare, Diagnostic, Fault, Piece, Site};
use std::sync::Arc;

type Named = Vec<(Arc<str>, Val)>;

pub fn keywords(named: Named) -> Val {
    let (names, vals): (Vec<_>, Vec<_>) = named.into_iter().unzip();
    Val::inner(Inner::Keywords(names.into()), vals)
}

/// The inverse of [`keywords`].
pub fn as_keywords(val: &Val) -> Option<Named> {
    let Val::Group(Group::Inner(Inner::Keywords(names)), vals) = val else { return None };
    Some(names.iter().cloned().zip(vals.iter().cloned()).collect())
}

/// The list of a dict's values.
fn values_of(dict: &Val) -> Option<&List> {
    let Val::Group(Group::Struct(_, class), fields) = dict else { return None };
    let Val::List(values) = &fields[class.fields.iter().position(|field| &**field == "_values")?] else { return None };
    Some(values)
}

impl Tracer<'_> {
    /// `items` are each a key and a value.
    pub fn build_dict(&mut self, items: Vec<[Val; 2]>, is_keywords: bool) -> Traced {
        let named = items.iter().map(|[key, val]| Some((key.as_str()?.clone(), val.clone())));
        if let Some(named) = named.collect::<Option<_>>().filter(|_| is_keywords) {
            return Ok(keywords(named));
        }
        let dict = self.call_support("dict", &[])?;
        let dict = items.iter().try_fold(dict, |dict, item| self.add_to(Container::Dict, dict, item))?;
        if let Some(origin) = values_of(&dict).and_then(|values| values.origin).filter(|_| !self.in_library()) {
            let pairs = Val::tuple(items.into_iter().map(Val::tuple)).known(&self.b);
            self.memory.dict_displays.insert(origin, pairs);
        }
        Ok(dict)
    }

    /// For each argument that a dict display made, its position and the pairs that it was written with.
    pub fn dict_displays(&self, args: &[Val]) -> Vec<(Arc<str>, Known)> {
        let pairs = |arg| self.memory.dict_displays.get(&values_of(arg)?.origin?);
        let named = |(at, arg): (usize, _)| pairs(arg).map(|pairs| (at.to_string().into(), pairs.clone()));
        args.iter().enumerate().filter_map(named).collect()
    }

    pub fn build_set(&mut self, items: Vec<Val>) -> Traced {
        let set = self.call_support("set", &[])?;
        items.into_iter().try_fold(set, |set, item| self.add_to(Container::Set, set, &[item]))
    }

    /// Adds an item, or a key and its value, to a display that is being built.
    pub fn add_to(&mut self, kind: Container, display: Val, item: &[Val]) -> Traced {
        match kind {
            Container::List => self.grow_display(display, item[0].clone(), false),
            Container::Set => self.change_by_method(display, "add", &item[0]),
            // A call with many keywords adds them one by one.
            Container::Dict if let (Some(named), Some(name)) = (as_keywords(&display), item[0].as_str()) => {
                Ok(keywords([named, vec![(name.clone(), item[1].clone())]].concat()))
            }
            Container::Dict => {
                let is_constant = item[0].as_str().is_some() || self.known_int(&item[0]).is_some();
                if let Some(values) = values_of(&display).filter(|_| is_constant || item[1].ty().has_numbers_apart()) {
                    let val = self.with_strings(&item[1])?;
                    val.ty().variants().iter().try_for_each(|ty| self.keep_apart(values, ty))?;
                }
                self.set_item(&display, &item[0], &item[1]).map(|()| display)
            }
        }
    }

    pub fn extend_display(&mut self, kind: Container, display: Val, items: Val) -> Traced {
        match kind {
            Container::List => self.grow_display(display, items, true),
            Container::Set => self.change_by_method(display, "update", &items),
            Container::Dict => self.change_by_method(display, "update", &items),
        }
    }

    /// Makes sure that a dict's ints and floats will each keep their type once it holds such a value too.
    pub fn keep_apart(&mut self, values: &List, added: &Type) -> Traced<()> {
        let apart = values.item.join_apart(&added.stored());
        let is_display = |ty: &Type| matches!(ty, Type::Group(Group::Inner(Inner::ListLiteral(_)), _));
        let is_declared = values.origin.is_none() && values.item.as_undecided().is_none();
        if is_declared || added.contains(&is_display) || apart == values.item.join(&added.stored()) {
            return Ok(());
        }
        Err(self.widen_items(values, &apart))
    }

    fn change_by_method(&mut self, display: Val, method: &str, arg: &Val) -> Traced {
        self.call_target(&CallTarget::Method(method.into()), &[display.clone(), arg.clone()], &[]).map(|_| display)
    }

    /// The items for `count` targets, and in their midst at `at` a list of the rest.
    pub fn unpack_with_rest(&mut self, val: &Val, count: usize, at: usize) -> Traced {
        let val = self.sequence(val)?;
        if let Some(mut items) = self.constant_items(&val)?.filter(|items| items.len() >= count) {
            let rest: Vec<_> = items.drain(at..at + items.len() - count).collect();
            items
                .insert(at, if self.in_library() { Val::tuple(rest) } else { Val::inner(Inner::ListLiteral(0), rest) });
            return Ok(Val::tuple(items));
        }
        let list = self.call_support("list", &[val])?;
        let length = self.length(&list)?;
        let is_short = self.b.compare_int(Compare::SLt, length, count as i64);
        let fits = self.b.not(is_short);
        let message = [Piece::text(format!("expected at least {count} values to unpack, got ")), Piece::Int];
        self.b.check(fits, Site::new("ValueError", message), &[length]);
        let before = at as i64;
        let after = (count - at) as i64;
        let stop = Val::int(self.b.binary_int(Binary::Sub, length, after));
        let mut indices: Vec<_> = (0..before).chain(-after..0).map(|position| self.int(position)).collect();
        indices.insert(at, Val::Group(Group::Slice, [self.int(before), stop, Val::NONE].into()));
        Ok(Val::tuple(indices.iter().map(|index| self.get_item(&list, index)).collect::<Traced<Vec<_>>>()?))
    }

    /// The arguments that `**val` stands for.
    pub fn keyword_arguments(&mut self, val: &Val) -> Traced<Named> {
        if val.is_settings() {
            return self.own_fields(val);
        }
        as_keywords(val).ok_or_else(|| {
            let message = format!("the names after `**` must be known when compiling, but {}", self.subject(val));
            Diagnostic::new("needs-constant", message)
                .fault(Fault::NeedsConstant)
                .help("write out the keywords, as in `f(a=1, b=2)`, or pass on a dict whose keys never change")
                .into()
        })
    }
}
