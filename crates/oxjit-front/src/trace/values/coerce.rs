//! Conversions between types: where paths join, and where a signature or `locals=` declares one.

use crate::trace::diagnostics::report::mismatch;
use crate::trace::{Traced, Tracer};
use crate::value::{List, Val};
use crate::{ArrayType, Group, Static, Type};
use oxjit_ir::numeric::Array;
use oxjit_ir::{Compare, DType, Diagnostic, Kind, Layout, Mismatch, Site};
use std::rc::Rc;

/// The first parts of two types, taken in step, that fail a test.
pub fn first_misfit(given: &Type, wanted: &Type, fails: &impl Fn(&Type, &Type) -> bool) -> Option<(Type, Type)> {
    match (given, wanted) {
        (Type::Union(variants), _) => variants.iter().find_map(|variant| first_misfit(variant, wanted, fails)),
        (_, Type::Union(variants)) => {
            let variant = variants.iter().find(|variant| (**variant == Type::NONE) == (*given == Type::NONE))?;
            if variants.contains(given) { None } else { first_misfit(given, variant, fails) }
        }
        (Type::Group(_, given), Type::Group(_, wanted)) => {
            given.iter().zip(wanted).find_map(|(given, wanted)| first_misfit(given, wanted, fails))
        }
        _ => fails(given, wanted).then(|| (given.clone(), wanted.clone())),
    }
}

pub fn loses_fraction(given: &Type, wanted: &Type) -> bool {
    matches!((given, wanted), (Type::Scalar { dtype: given, .. }, Type::Scalar { dtype: wanted, .. })
        if given.kind() == Kind::Float && wanted.is_integral())
}

fn is_copied(given: &Type, wanted: &Type) -> bool {
    let (Type::Array(given), Type::Array(wanted)) = (given, wanted) else { return false };
    let fits = given.dtype == wanted.dtype
        && (wanted.layout == Layout::Any || wanted.layout == given.layout)
        && (given.writable || !wanted.writable);
    given.ndim == wanted.ndim && !fits
}

impl Tracer<'_> {
    /// As [`Tracer::coerce`], for a value that is kept or passed on. A copy of an array would not see stores to it.
    pub fn coerce_uncopied(&mut self, val: &Val, ty: &Type) -> Traced {
        let Some((Type::Array(given), Type::Array(wanted))) = first_misfit(&val.ty(), ty, &is_copied) else {
            return self.coerce(val, ty);
        };
        let (order, help) = match wanted.layout {
            _ if given.dtype != wanted.dtype => ("", format!("convert it with `.astype(np.{})`", wanted.dtype)),
            _ if wanted.writable && !given.writable => ("", "use its `.copy()`".into()),
            Layout::F => {
                (" in Fortran order", "use `np.asfortranarray`, or declare any layout, as `[:, :]` does".into())
            }
            _ => (" in C order", "use `np.ascontiguousarray`, or declare any layout, as `[:]` does".into()),
        };
        let [wanted, given] = [wanted, given].map(Type::Array);
        let other = if order.is_empty() { "" } else { " that may have another layout" };
        let message = format!("{wanted}{order} is needed here, but this is {given}{other}");
        Err(Diagnostic::new("type-mismatch", message).mismatch(Mismatch::Explained).help(help).into())
    }

    /// Converts to a type that [`Type::join`] gave for the value's own. Makes no branches.
    pub fn widen(&mut self, val: &Val, ty: &Type) -> Traced {
        Ok(match (val, ty) {
            _ if val.ty() == *ty => val.clone(),
            (Val::Scalar(x), &Type::Scalar { dtype, weak }) => Val::Scalar(self.b.convert(*x, dtype).weak_if(weak)),
            (&Val::Array(array), &Type::Array(ArrayType { layout, writable, .. })) => {
                Val::Array(Array { value: self.b.relabel(array.value, layout), layout, writable, ..array })
            }
            (_, Type::Scalar { .. }) if val.as_number() != val => self.widen(val.as_number(), ty)?,
            (Val::Static(Static::Str(_)), Type::Group(Group::Text, _)) => self.run_time_text(val)?,
            (Val::Group(_, members), Type::Group(group, types)) if members.len() == types.len() => {
                let members = members.iter().zip(types).map(|(member, ty)| self.widen(member, ty));
                Val::Group(group.clone(), members.collect::<Traced<_>>()?)
            }
            (Val::List(list), Type::List(item)) if list.item.strong() == item.strong() => {
                Val::List(List { item: Rc::new((**item).clone()), ..list.clone() })
            }
            (Val::List(list), Type::List(item)) => return Err(self.widen_items(list, item)),
            (_, Type::Union(types)) => self.widen_to_union(val, types)?,
            (Val::Union(..), _) if let Val::Union(_, only) = self.widen_to_union(val, std::slice::from_ref(ty))? => {
                only[0].clone()
            }
            _ => return Err(mismatch(val, ty).into()),
        })
    }

    fn widen_to_union(&mut self, val: &Val, types: &[Type]) -> Traced {
        let (old_tag, held) = match val {
            Val::Union(tag, variants) => (*tag, &variants[..]),
            single => (self.b.int(0), std::slice::from_ref(single)),
        };
        let mut variants: Vec<_> = types.iter().map(|ty| Val::placeholder(ty, &mut self.b)).collect();
        let mut tag = self.b.int(0);
        let mut moved = !matches!(val, Val::Union(..));
        let mut taken = vec![false; types.len()];
        for (old, variant) in held.iter().enumerate() {
            let own = variant.ty();
            let new = own.variant_in(types);
            let new = new.ok_or_else(|| mismatch(val, &Type::Union(types.to_vec())))?;
            let holds = self.b.compare_int(Compare::Eq, old_tag, old as i64);
            let number = self.b.int(new as i64);
            let widened = self.widen(variant, &types[new])?;
            // Several constant strings can become the one run-time string.
            variants[new] = if taken[new] { self.choose(holds, &widened, &variants[new])? } else { widened };
            taken[new] = true;
            (tag, moved) = (self.b.select(holds, number, tag), moved || new != old);
        }
        Ok(Val::Union(if moved { tag } else { old_tag }, variants.into()))
    }

    /// One of several numbers as the single type that an array's element must have. Anything else stays as it is.
    pub fn one_number(&mut self, val: Val) -> Traced {
        let Val::Union(_, variants) = &val else { return Ok(val) };
        let dtypes = variants.iter().map(|variant| if let Val::Scalar(x) = variant { Some(x.dtype) } else { None });
        let Some(dtype) = dtypes.reduce(|a, b| Some(a?.join(b?))).flatten() else { return Ok(val) };
        self.split(&[val], &mut |tracer, vals| {
            if let Val::Scalar(x) = vals[0]
                && (x.dtype, dtype) == (DType::UInt64, DType::Int64)
                && !tracer.in_library()
            {
                let fits = tracer.b.compare_int(Compare::ULe, x.re, i64::MAX);
                let message = "this uint64 result does not fit in the int64 that other paths give; cast them all";
                tracer.b.check(fits, Site::plain("OverflowError", message), &[]);
            }
            tracer.widen(&vals[0], &Type::Scalar { dtype, weak: false })
        })
    }

    /// Converts to a declared type, casting numbers and copying arrays if need be.
    pub fn coerce(&mut self, val: &Val, ty: &Type) -> Traced {
        if val.ty() == *ty {
            return Ok(val.clone());
        }
        let val = &self.with_strings(val)?;
        self.split(std::slice::from_ref(val), &mut |tracer, vals| tracer.coerce_variant(&vals[0], ty))
    }

    fn coerce_variant(&mut self, val: &Val, ty: &Type) -> Traced {
        match (val, ty) {
            _ if val.ty() == *ty => Ok(val.clone()),
            (Val::Scalar(x), Type::Scalar { dtype, .. })
                if x.kind() < Kind::Complex || dtype.kind() == Kind::Complex =>
            {
                self.widen(val, ty)
            }
            (&Val::Array(array), Type::Scalar { .. }) if array.ndim == 0 => {
                let element = Val::Scalar(self.b.element(array, &[]));
                self.coerce(&element, ty)
            }
            (&Val::Array(array), Type::Array(wanted)) if array.ndim == wanted.ndim => {
                let array =
                    if is_copied(&val.ty(), ty) { self.copy_as(array, wanted.dtype, wanted.layout) } else { array };
                self.widen(&Val::Array(array), ty)
            }
            (_, Type::Group(group @ (Group::Tuple | Group::Named(..)), types))
                if let Some(items) = val.items().filter(|items| items.len() == types.len()) =>
            {
                let items = items.iter().zip(types).map(|(item, ty)| self.coerce(item, ty));
                Ok(Val::Group(group.clone(), items.collect::<Traced<_>>()?))
            }
            (Val::Group(group @ Group::Struct(..), fields), Type::Group(wanted, types)) if group == wanted => {
                let fields = fields.iter().zip(types).map(|(field, ty)| self.coerce(field, ty));
                Ok(Val::Group(group.clone(), fields.collect::<Traced<_>>()?))
            }
            (_, Type::Group(Group::Struct(..), _)) if self.host.has_method(ty, "_adopted")? => {
                let receiver = Val::placeholder(ty, &mut self.b);
                self.method("_adopted", &[receiver, val.clone()])
            }
            (_, Type::Array(_))
                if let data @ Val::Array(_) = val.unwrapped()
                    && val.is_struct() =>
            {
                self.coerce(&data, ty)
            }
            (_, Type::Scalar { .. }) if val.as_number() != val => self.coerce(val.as_number(), ty),
            (Val::List(_), Type::List(_)) | (Val::Static(Static::Str(_)), Type::Group(Group::Text, _)) => {
                self.widen(val, ty)
            }
            (_, Type::Union(variants)) => {
                let is_none = *val == Val::NONE;
                let variant = variants.iter().find(|variant| (**variant == Type::NONE) == is_none);
                let converted = self.coerce(val, variant.ok_or_else(|| mismatch(val, ty))?)?;
                self.widen(&converted, ty)
            }
            _ => Err(mismatch(val, ty).into()),
        }
    }
}
