//! The dot on an instance, in Python's order: a property, then a field, then the rest of the class. Also `super`.

use crate::instance::Form;
use crate::trace::flow::join::without_variant;
use crate::trace::{Stop, Traced, Tracer};
use crate::value::{Inner, Val};
use crate::{Group, Handle, Static};
use oxjit_ir::{Compare, Diagnostic, Mismatch, Site};
use std::sync::Arc;

/// What a class defines under a name, as `oxjit._frontend.instances.member_of` says.
enum Member {
    Missing,
    Method(Val),
    ClassMethod(Val),
    /// The getter, and the setter or None.
    Property(Val, Val),
    /// The class in which to read it.
    Constant(Val),
}

fn object(handle: Handle) -> Val {
    Val::Static(Static::Object(handle))
}

/// The class whose members a receiver has. That of a class method is the class itself.
fn class_of(receiver: &Val) -> Option<Handle> {
    match receiver {
        Val::Group(Group::Struct(class, _) | Group::Named(class, _), _) | Val::Static(Static::Object(class)) => {
            Some(*class)
        }
        _ => None,
    }
}

impl Tracer<'_> {
    /// Looks only in the bases that follow `after`, if it is given.
    fn member(&mut self, receiver: &Val, name: &Arc<str>, after: Option<&Val>) -> Traced<Member> {
        let Some(class) = class_of(receiver) else { return Ok(Member::Missing) };
        let question = [object(class), Val::Static(Static::Str(name.clone())), after.cloned().unwrap_or(Val::NONE)];
        let answer = self.evaluate_support("member_of", &question)?;
        let Some([kind, first, second]) = answer.items().map(|items| &items[..]) else { return Ok(Member::Missing) };
        Ok(match kind.as_str().map(|kind| &**kind) {
            Some("method") => Member::Method(first.clone()),
            Some("classmethod") => Member::ClassMethod(first.clone()),
            Some("property") => Member::Property(first.clone(), second.clone()),
            _ => Member::Constant(first.clone()),
        })
    }

    /// A member of the receiver's class, bound to it.
    pub fn class_member(&mut self, receiver: &Val, name: &Arc<str>, after: Option<&Val>) -> Traced {
        match self.member(receiver, name, after)? {
            Member::Method(function) => Ok(Val::inner(Inner::Bound, [function, receiver.clone()])),
            Member::ClassMethod(function) => {
                Ok(Val::inner(Inner::Bound, [function, class_of(receiver).map_or(Val::NONE, object)]))
            }
            Member::Property(getter, _) => self.call_override(&getter, std::slice::from_ref(receiver), &[]),
            Member::Constant(base) => self.attribute(&base, name),
            Member::Missing => Err(self.no_member(receiver, name)?.into()),
        }
    }

    pub fn instance_attribute(&mut self, owner: &Val, name: &Arc<str>) -> Traced {
        if let (Some(class), "__class__") = (class_of(owner), &**name) {
            return Ok(object(class));
        }
        match self.member(owner, name, None)? {
            Member::Property(..) => self.class_member(owner, name, None),
            Member::Missing if matches!(self.member(owner, &"__getattr__".into(), None)?, Member::Missing) => {
                self.field_or(owner, name, None)
            }
            Member::Missing => self.field_or(
                owner,
                name,
                Some(&|tracer| {
                    let fallback = tracer.class_member(owner, &"__getattr__".into(), None)?;
                    tracer.call(&fallback, &[Val::Static(Static::Str(name.clone()))], &[])
                }),
            ),
            _ => self.field_or(owner, name, Some(&|tracer| tracer.class_member(owner, name, None))),
        }
    }

    /// Where the instance lacks the field, this gives what `otherwise` does, or else raises.
    pub fn field_or(
        &mut self,
        owner: &Val,
        name: &Arc<str>,
        otherwise: Option<&dyn Fn(&mut Self) -> Traced>,
    ) -> Traced {
        let field = self.own_field(owner, name)?;
        let gone = match &field {
            Val::Union(_, variants) => variants.iter().position(|variant| *variant == Val::Unbound),
            other => (*other == Val::Unbound).then_some(0),
        };
        let unassigned = || Site::plain("AttributeError", format!("the field `{name}` has not been assigned"));
        match (gone, otherwise, &field) {
            (None, ..) => Ok(field),
            (_, Some(otherwise), _) => self.split(&[field], &mut |tracer, vals| {
                if vals[0] == Val::Unbound { otherwise(tracer) } else { Ok(vals[0].clone()) }
            }),
            (Some(gone), None, Val::Union(tag, variants)) => {
                let is_assigned = self.b.compare_int(Compare::Ne, *tag, gone as i64);
                self.b.check(is_assigned, unassigned(), &[]);
                Ok(without_variant(&mut self.b, *tag, variants, gone))
            }
            // Code that has not been traced yet may assign it.
            _ if owner
                .as_instance()
                .is_some_and(|(class, form)| form == Form::Shared && self.memory.classes.escaping.contains(class)) =>
            {
                let mut error = self.no_member(owner, name)?;
                error.trace = self.memory.sources.trace(self.b.span);
                self.memory.classes.missing.get_or_insert(error);
                self.b.raise(unassigned(), &[]);
                Err(Stop::Diverges)
            }
            _ => Err(self.no_member(owner, name)?.into()),
        }
    }

    fn no_member(&mut self, owner: &Val, name: &str) -> Traced<Box<Diagnostic>> {
        let mut known = self.own_field_names(owner);
        let fields = known.iter().map(|field| format!("`{field}`")).collect::<Vec<_>>().join(", ");
        if let Some(class) = class_of(owner) {
            let members = self.evaluate_support("member_names", &[object(class)])?;
            known.extend(members.items().into_iter().flat_map(|names| names.iter()).filter_map(Val::as_str).cloned());
        }
        let help = match self.host.nearest(name, &known).filter(|near| near != name) {
            Some(near) => format!("did you mean `{near}`?"),
            None if fields.is_empty() => "assign it in `__init__`, before it is read".to_owned(),
            None => format!("assign it in `__init__`, before it is read; the fields are {fields}"),
        };
        let message = format!("{}, which has no attribute `{name}`", self.subject(owner));
        Ok(Diagnostic::new("unknown-attribute", message).mismatch(Mismatch::Operand).help(help))
    }

    pub fn set_instance_attribute(&mut self, owner: &Val, name: &Arc<str>, val: Val) -> Traced<()> {
        match self.member(owner, &"__setattr__".into(), None)? {
            Member::Method(own) => {
                self.call(&own, &[owner.clone(), Val::Static(Static::Str(name.clone())), val], &[]).map(drop)
            }
            _ => Err(Diagnostic::internal("`__setattr__` is not a method").into()),
        }
    }

    /// `object.__setattr__`.
    fn set_plainly(&mut self, owner: &Val, name: &Arc<str>, val: Val) -> Traced<()> {
        match self.member(owner, name, None)? {
            Member::Property(_, Val::Static(Static::None)) => {
                let message = format!("the property `{name}` has no setter, so it cannot be assigned");
                let help = format!("add a method with `@{name}.setter`, or assign the field that it reads");
                Err(Diagnostic::new("unsupported-syntax", message).mismatch(Mismatch::Explained).help(help).into())
            }
            Member::Property(_, setter) => self.call_override(&setter, &[owner.clone(), val], &[]).map(drop),
            _ => self.set_own_field(owner, name, val),
        }
    }

    /// `super`, and the methods of `object`.
    pub fn class_builtin(&mut self, name: &str, args: &[Val]) -> Traced<Option<Val>> {
        Ok(Some(match (name, args) {
            ("super", [Val::Static(Static::Object(_)), receiver]) if class_of(receiver).is_some() => {
                Val::inner(Inner::Super, args.to_vec())
            }
            ("object.__init__", [_]) => Val::NONE,
            ("object.__setattr__", [owner, Val::Static(Static::Str(name)), val]) => {
                match owner.as_instance() {
                    Some(_) => self.set_plainly(owner, name, val.clone())?,
                    None => _ = self.method("_set_plainly", args)?,
                }
                Val::NONE
            }
            ("setattr", [owner, Val::Static(Static::Str(name)), val]) => {
                self.set_attribute(owner, name, val.clone()).map(|()| Val::NONE)?
            }
            _ => return Ok(None),
        }))
    }
}
