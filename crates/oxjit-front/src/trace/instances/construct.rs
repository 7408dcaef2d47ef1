//! Calling a class, and making an instance of given fields.

use crate::instance::{Class, Form};
use crate::trace::values::display::{as_keywords, keywords};
use crate::trace::{Keywords, Traced, Tracer};
use crate::value::Val;
use crate::{CallTarget, Static, Type};
use oxjit_ir::{Diagnostic, Value, abi, routines};
use std::sync::Arc;

impl Tracer<'_> {
    pub fn construct(&mut self, class: &Class, args: &[Val], named: &Keywords) -> Traced {
        let identity = self.new_identity();
        let name = "__init__".into();
        if self.memory.classes.escaping.contains(class) {
            let made = self.instance(class, identity, Vec::new())?;
            let initialise = self.class_member(&made, &name, None)?;
            return self.call(&initialise, args, named).map(|_| made);
        }
        let cell = self.state.cells.len();
        self.new_cell(None);
        self.state.cells[cell] = keywords(Vec::new());
        let unfinished = Val::Group(class.group(Form::Unfinished(cell), []), [Val::int(identity)].into());
        let initialise = self.class_member(&unfinished, &name, None)?;
        self.call(&initialise, args, named)?;
        let fields = self.state.cells.split_off(cell).swap_remove(0);
        self.split(&[fields], &mut |tracer, vals| {
            tracer.instance(class, identity, as_keywords(&vals[0]).unwrap_or_default())
        })
    }

    /// An instance that has no Python object yet. A device has no use for identities.
    pub fn new_identity(&mut self) -> Value {
        if self.memory.entry.is_on_host() { self.b.call(&routines::IDENTITY, &[])[0] } else { self.b.int(0) }
    }

    /// The fields must be as [`Tracer::field_value`] gives them.
    pub fn instance(&mut self, class: &Class, identity: Value, fields: Vec<(Arc<str>, Val)>) -> Traced {
        let types: Vec<_> = fields.iter().map(|(name, val)| (name.clone(), val.ty())).collect();
        if !self.memory.classes.is_shared(class) {
            self.share_if_nested(class, &types)?;
            let (names, vals): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
            let members = [Val::int(identity)].into_iter().chain(vals).collect();
            return Ok(Val::Group(class.group(Form::Value, names), members));
        }
        let layout = self.fit_layout(class, &types, true);
        let storage = self.new_storage(layout.rows_before(layout.fields.len()).count());
        if layout.is_recursive(&self.layouts()) {
            self.track(&storage);
        }
        self.write_word(&storage, abi::OBJECT_MEMBERS, 0, identity);
        for (at, (name, ty)) in layout.fields.iter().enumerate() {
            let val = fields.iter().find(|field| field.0 == *name).map_or(&Val::Unbound, |field| &field.1);
            let val = self.widen(val, ty)?;
            self.write_member(&storage, layout.rows_before(at), &val);
        }
        Ok(Val::Group(class.group(Form::Shared, []), [Val::List(storage)].into()))
    }

    /// A value cannot contain another of its class, or its type could grow without end.
    pub fn share_if_nested(&mut self, class: &Class, fields: &[(Arc<str>, Type)]) -> Traced<()> {
        let is_own = |ty: &Type| ty.as_instance().is_some_and(|(other, _)| other == class);
        let is_nested = fields.iter().any(|field| self.learnt(&field.1).contains(&is_own));
        if is_nested { Err(self.share(class)) } else { Ok(()) }
    }

    /// The dict that a function's `**` parameter is.
    pub fn settings(&mut self, named: Vec<(Arc<str>, Val)>) -> Traced {
        let Val::Static(Static::Object(handle)) = self.support("dict")? else {
            return Err(Diagnostic::internal("`dict` is not a class").into());
        };
        let keys = Some(named.iter().map(|entry| entry.0.clone()).collect());
        let class = Class { handle, keys, noun: "a dict".into(), is_frozen: false };
        if self.memory.classes.tables.contains(&class) {
            return self.call_target(&CallTarget::Object(handle), &[], &named);
        }
        let entries = named.into_iter().map(|(key, val)| Ok((key, self.field_value(val)?))).collect::<Traced<_>>()?;
        let identity = self.new_identity();
        self.instance(&class, identity, entries)
    }
}
