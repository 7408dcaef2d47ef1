//! Reads and assigns an instance's own fields, whatever its class defines.

use super::sharing::field_origin;
use crate::instance::{Form, Rows};
use crate::trace::values::display::{as_keywords, keywords};
use crate::trace::{Keywords, Traced, Tracer};
use crate::value::{List, Val};
use crate::{Static, Type};
use oxjit_ir::{Diagnostic, Mismatch, Value};
use std::sync::Arc;

fn members(instance: &Val) -> &[Val] {
    if let Val::Group(_, members) = instance { members } else { &[] }
}

impl Tracer<'_> {
    /// [`Val::Unbound`], or a union with it, where the instance may lack the field.
    pub fn own_field(&mut self, owner: &Val, name: &str) -> Traced {
        let Val::Group(group, members) = owner else { return Ok(Val::Unbound) };
        match (group.as_instance(), &members[0]) {
            (Some((_, Form::Unfinished(cell))), _) => self.split(&[self.state.cells[cell].clone()], &mut |_, vals| {
                let found = as_keywords(&vals[0]).into_iter().flatten().find(|field| *field.0 == *name);
                Ok(found.map_or(Val::Unbound, |field| field.1))
            }),
            (Some((class, Form::Shared)), Val::List(storage)) => {
                let layout = self.layout(class);
                let Some(at) = layout.fields.iter().position(|field| *field.0 == *name) else {
                    return Ok(Val::Unbound);
                };
                Ok(match self.read_member(storage, layout.rows_before(at), &layout.fields[at].1) {
                    Val::List(list) => Val::List(List { origin: Some(field_origin(class, name)), ..list }),
                    val => val,
                })
            }
            _ => {
                let at = group.field_names().iter().position(|field| **field == *name);
                Ok(at.map_or(Val::Unbound, |at| members[1 + at].clone()))
            }
        }
    }

    /// Every field that the instance may have.
    pub fn own_field_names(&self, owner: &Val) -> Vec<Arc<str>> {
        let Val::Group(group, _) = owner else { return Vec::new() };
        match group.as_instance() {
            Some((class, Form::Shared)) => self.layout(class).fields.into_iter().map(|field| field.0).collect(),
            Some((class, Form::Unfinished(_))) => {
                self.memory.classes.orders.get(&class.handle).cloned().unwrap_or_default()
            }
            _ => group.field_names().to_vec(),
        }
    }

    pub fn own_fields(&mut self, owner: &Val) -> Traced<Vec<(Arc<str>, Val)>> {
        let names = self.own_field_names(owner).into_iter();
        names.map(|name| Ok((name.clone(), self.own_field(owner, &name)?))).collect()
    }

    /// A value as a field keeps it.
    pub fn field_value(&mut self, val: Val) -> Traced {
        let val = self.materialise(val)?;
        self.storable(&val)
    }

    pub fn set_own_field(&mut self, owner: &Val, name: &Arc<str>, val: Val) -> Traced<()> {
        let val = self.field_value(val)?;
        match (owner.as_instance(), &members(owner)[0]) {
            (Some((class, Form::Unfinished(cell))), _) => {
                let order = self.order_with(class.handle, name).to_vec();
                self.state.cells[cell] = self.split(&[self.state.cells[cell].clone()], &mut |_, vals| {
                    let mut fields = as_keywords(&vals[0]).unwrap_or_default();
                    fields.retain(|field| field.0 != *name);
                    fields.push((name.clone(), val.clone()));
                    fields.sort_by_key(|field| order.iter().position(|name| *name == field.0));
                    Ok(keywords(fields))
                })?;
                Ok(())
            }
            (Some((class, Form::Shared)), Val::List(storage)) => {
                let layout = self.fit_layout(class, &[(name.clone(), val.ty())], false);
                let at = layout.fields.iter().position(|field| field.0 == *name).unwrap_or_default();
                let val = self.widen(&val, &layout.fields[at].1)?;
                self.write_member(storage, layout.rows_before(at), &val);
                self.note_change(storage);
                Ok(())
            }
            (Some((class, _)), _) => Err(self.share(class)),
            _ => Err(Diagnostic::internal("this is not an instance").into()),
        }
    }

    pub fn order_with(&mut self, class: crate::Handle, name: &Arc<str>) -> &[Arc<str>] {
        let order = self.memory.classes.orders.entry(class).or_default();
        if !order.contains(name) {
            order.push(name.clone());
        }
        order
    }

    pub fn identity(&mut self, instance: &Val) -> Traced<Value> {
        if !self.memory.entry.is_on_host() {
            let message = format!("{}, which has no identity on a GPU", self.subject(instance));
            let help = "compare its fields, or its position in a sequence";
            return Err(Diagnostic::new("no-device-form", message).mismatch(Mismatch::Explained).help(help).into());
        }
        Ok(match &members(instance)[0] {
            Val::List(storage) => self.read_member(storage, Rows::default(), &crate::instance::IDENTITY).leaves()[0],
            identity => identity.leaves()[0],
        })
    }

    pub fn instance_primitive(&mut self, name: &str, args: &[Val], named: &Keywords) -> Traced<Option<Val>> {
        let Some((owner, (class, _))) = args.first().and_then(|owner| Some((owner, owner.as_instance()?))) else {
            return Ok(None);
        };
        Ok(Some(match (name, &args[1..]) {
            ("with_fields", []) => {
                let mut fields = self.own_fields(owner)?;
                for (name, val) in named {
                    let val = self.field_value(val.clone())?;
                    fields.iter_mut().filter(|field| field.0 == *name).for_each(|field| field.1 = val.clone());
                }
                let identity = self.new_identity();
                self.instance(class, identity, fields)?
            }
            _ if !named.is_empty() => return Ok(None),
            ("identity", []) => Val::int(self.identity(owner)?),
            ("field_names", []) => {
                Val::tuple(self.own_field_names(owner).into_iter().map(|name| Val::Static(Static::Str(name))))
            }
            ("has_field", [Val::Static(Static::Str(name))]) => {
                let field = self.own_field(owner, name)?;
                self.split(&[field], &mut |tracer, vals| Ok(tracer.bool(vals[0].ty() != Type::Unbound)))?
            }
            ("field", [Val::Static(Static::Str(name))]) => self.field_or(owner, name, None)?,
            ("set_field", [Val::Static(Static::Str(name)), val]) => {
                self.set_own_field(owner, name, val.clone()).map(|()| Val::NONE)?
            }
            ("needs_table", []) => {
                self.memory.classes.tables.insert(class.clone());
                return Err(self.forget_types());
            }
            _ => return Ok(None),
        }))
    }
}
