//! Values whose behaviour is written in Python: structs and strings. Also the calls back into the interpreter.

use crate::trace::{Keywords, Traced, Tracer};
use crate::value::{List, Val};
use crate::{CallTarget, Group, Handle, Static, Type};
use oxjit_ir::{
    Argument, Binary, Callee, Cast, Compare, Diagnostic, Exception, Lane, Mismatch, OpKind, Piece, Site, Ty, Values,
};
use std::rc::Rc;
use std::sync::Arc;

impl Tracer<'_> {
    pub fn method(&mut self, name: &str, args: &[Val]) -> Traced {
        self.call_target(&CallTarget::Method(name.into()), args, &[])
    }

    /// Calls a method that takes no arguments, if the value is a struct or a string and has it.
    pub fn special_method(&mut self, val: &Val, name: &str) -> Traced<Option<Val>> {
        if !(val.has_class() && self.host.has_method(&val.ty(), name)?) {
            return Ok(None);
        }
        self.method(name, std::slice::from_ref(val)).map(Some)
    }

    /// A constant string as a run-time one, and anything else as it is.
    pub fn run_time_text(&mut self, val: &Val) -> Traced {
        let Some(text) = val.as_str() else { return Ok(val.clone()) };
        let points = self.host.code_points(text)?;
        Ok(Val::Group(Group::Text, [self.constant(&points)].into()))
    }

    pub fn object_primitive(&mut self, name: &str, args: &[Val], keywords: &Keywords) -> Traced<Option<Val>> {
        Ok(Some(match (name, args) {
            _ if !keywords.is_empty() => return Ok(None),
            ("at", [sequence, at]) if !matches!(sequence, Val::Array(_)) => {
                let at = self.integer(at, "an index")?;
                self.item(sequence, at)?
            }
            ("put", [Val::List(list), at, item]) => {
                let at = self.integer(at, "an index")?;
                self.set_list_item(list, at, item).map(|()| Val::NONE)?
            }
            ("list_append", [Val::List(list), item]) => self.append(list, item).map(|()| Val::NONE)?,
            ("list_resize", [Val::List(list), length]) => {
                let length = self.integer(length, "a length")?;
                self.resize_list(list, length);
                Val::NONE
            }
            ("list_shift", [Val::List(list), at, distance]) => {
                let at = self.integer(at, "an index")?;
                let distance = self.integer(distance, "a distance")?;
                self.shift_list(list, at, distance);
                Val::NONE
            }
            ("positioned", [iterator]) => self.positioned(iterator)?,
            ("iterated", [iterable]) => self.sole_iterable(iterable)?,
            ("has_item", [sequence, at]) => {
                let at = self.integer(at, "an index")?;
                let is_exhausted = self.is_exhausted(sequence, at)?;
                Val::bool(self.b.not(is_exhausted))
            }
            ("item_at", [sequence, at]) => {
                let at = self.integer(at, "an index")?;
                self.item(sequence, at)?
            }
            ("advance", [state]) => self.advance(state)?,
            ("list_like", [Val::List(list)]) => Val::List(self.list_like(list)?),
            ("list_of", [Val::Static(declared)]) => {
                let item = self.host.declared_type(declared)?;
                Val::List(self.new_list(item, None)?)
            }
            ("converted", [Val::Static(declared), val]) => {
                let ty = self.host.declared_type(declared)?;
                let val = self.materialise(val.clone())?;
                self.coerce_uncopied(&val, &ty)?
            }
            ("keep_apart", [Val::List(list), item]) => {
                let item = self.with_strings(item)?;
                self.keep_apart(list, &item.ty()).map(|()| Val::NONE)?
            }
            ("fitted", [Val::List(list), item]) => self.fitted(list, item)?,
            ("code_points", [text]) if let Val::Group(Group::Text, points) = self.run_time_text(text)? => {
                points[0].clone()
            }
            ("text", [points @ Val::Array(_)]) => {
                Val::Group(Group::Text, [self.coerce(points, &Type::Array(Type::CODE_POINTS))?].into())
            }
            ("call_python" | "ask_python", [Val::Static(Static::Object(function)), Val::Static(result), args @ ..]) => {
                let result = self.host.declared_type(result)?;
                self.call_python(*function, result, args, name == "ask_python")?
            }
            _ => return self.member_primitive(name, args),
        }))
    }

    fn call_python(&mut self, function: Handle, result: Type, args: &[Val], confined: bool) -> Traced {
        let args = self.materialise(Val::tuple(args.to_vec()))?;
        self.share_any(&self.learnt(&args.ty()), &|_, class| !confined && !class.is_frozen)?;
        if let Some(arg) = args
            .items()
            .into_iter()
            .flat_map(|args| args.iter())
            .find(|arg| crate::trace::calls::specialise::is_internal(arg))
        {
            let message = format!("{}, which cannot leave compiled code", self.subject(arg));
            Err(Diagnostic::new("argument-types", message)
                .mismatch(Mismatch::Explained)
                .help("collect its items with `list(...)` first"))?;
        }
        let is_on_device = |ty: &Type| matches!(ty, Type::Array(_) | Type::Group(crate::Group::Text, _));
        if matches!(self.memory.entry, crate::Entry::Offload { .. })
            && [&args.ty(), &result].iter().any(|ty| ty.contains(&is_on_device))
        {
            let message = "this needs the interpreter, which cannot reach arrays or run-time strings on the GPU";
            let help = "pass it numbers only, or return the array and do this outside the function";
            Err(Diagnostic::new("no-device-form", message).help(help))?;
        }
        let callback = self.host.callback(function, &args.ty(), &result, self.layouts())?;
        let words = self.b.flatten(&args.leaves());
        // The references come last, where the callee ignores them, so that they are not released before the call.
        let mut operands: Values = [self.symbol(callback.context, Ty::PTR), self.b.spill(&words)][..].into();
        operands.extend(args.leaves().into_iter().filter(|&leaf| matches!(self.b.ty(leaf), Ty::OBJECT | Ty::Array(_))));
        let entry = self.symbol_name(callback.entry);
        let object = self.b.value(OpKind::Extern(Callee::Python { entry, confined }), &operands, Ty::OBJECT);
        let token = self.b.cast(Cast::Bits, object, Lane::I64);
        let low_bit = self.b.binary_int(Binary::And, token, 1);
        let returned = self.b.compare_int(Compare::Eq, low_bit, 0);
        let site = Site { exception: Exception::Host(callback.raised.0), arguments: vec![Argument::Value(Piece::Int)] };
        self.b.check(returned, Arc::new(site), &[token]);
        let first = self.b.int(0);
        self.list_item(&List { object, item: Rc::new(result), origin: None }, first)
    }
}
