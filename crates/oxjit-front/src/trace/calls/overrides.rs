//! What the class of a named tuple, an enum or an instance defines for itself, which comes before what is built in.

use crate::bytecode::unsupported;
use crate::trace::{Keywords, Traced, Tracer};
use crate::value::Val;
use crate::{CallTarget, Group, Handle, Resolution, Static};

/// The class that the user wrote, for a value whose behaviour is otherwise built in.
pub fn users_class(val: &Val) -> Option<Handle> {
    match val {
        Val::Group(Group::Named(class, _), _) => Some(*class),
        _ if let Some((class, _)) = val.as_instance() => class.keys.is_none().then_some(class.handle),
        Val::Group(Group::Struct(_, class), fields) => {
            match fields[class.fields.iter().position(|field| &**field == "_enum")?] {
                Val::Static(Static::Object(class)) => Some(class),
                _ => None,
            }
        }
        _ => None,
    }
}

impl Tracer<'_> {
    /// Asks one of `oxjit._frontend.language`'s `own_` functions for a body.
    fn own(&mut self, question: &'static str, val: &Val, subject: Static) -> Traced<Option<Val>> {
        let Some(class) = users_class(val) else { return Ok(None) };
        let key = (question, class, subject);
        if !self.memory.overrides.contains_key(&key) {
            let args = [Val::Static(Static::Object(class)), Val::Static(key.2.clone())];
            let body = self.evaluate_support(question, &args)?;
            self.memory.overrides.insert(key.clone(), body);
        }
        Ok(Some(self.memory.overrides[&key].clone()).filter(|body| *body != Val::NONE))
    }

    /// An ordinary call would give a body of the library's the number that a member of an `IntEnum` stands for.
    pub fn call_override(&mut self, body: &Val, args: &[Val], keywords: &Keywords) -> Traced {
        if let &Val::Static(Static::Object(body)) = body
            && let Resolution::Function(function, None) = self.resolve(&CallTarget::Object(body), args, keywords)?
            && function.library
        {
            return self.call_function(&function, None, args, keywords);
        }
        self.call(body, args, keywords)
    }

    /// Calls a special method of the first argument, if its class has its own.
    pub fn call_own(&mut self, name: &str, args: &[Val]) -> Traced<Option<Val>> {
        if users_class(&args[0]).is_none() {
            return Ok(None);
        }
        let body = self.own("own_method", &args[0], Static::Str(name.into()))?;
        body.map(|body| self.call_override(&body, args, &[])).transpose()
    }

    pub fn own_attribute(&mut self, owner: &Val, name: &str) -> Traced<Option<Val>> {
        if users_class(owner).is_none() {
            return Ok(None);
        }
        let reader = self.own("own_attribute", owner, Static::Str(name.into()))?;
        reader.map(|reader| self.call_override(&reader, std::slice::from_ref(owner), &[])).transpose()
    }

    /// The body that the first argument's class has for a builtin such as `abs`.
    pub fn own_builtin(&mut self, target: &CallTarget, args: &[Val]) -> Traced<Option<Val>> {
        let (CallTarget::Object(function), Some(first)) = (target, args.first()) else { return Ok(None) };
        // The library takes a tuple's `len` to count its items.
        let question = if self.in_library() { "own_conversion" } else { "own_builtin" };
        self.own(question, first, Static::Object(*function))
    }

    /// `name` is the operator's in the `operator` module.
    pub fn own_infix(&mut self, name: &'static str, in_place: bool, vals: &[Val]) -> Traced<Option<Val>> {
        if vals.iter().all(|val| users_class(val).is_none()) {
            return Ok(None);
        }
        let stem = name.trim_end_matches('_');
        let reflected = match stem {
            "lt" => "gt".to_owned(),
            "gt" => "lt".to_owned(),
            "le" => "ge".to_owned(),
            "ge" => "le".to_owned(),
            "eq" | "ne" => stem.to_owned(),
            _ => format!("r{stem}"),
        };
        let swapped = [vals[1].clone(), vals[0].clone()];
        let mut attempts = Vec::new();
        if in_place {
            attempts.push((format!("__i{stem}__"), vals));
        }
        attempts.push((format!("__{stem}__"), vals));
        if !matches!(vals[0], Val::Array(_)) {
            attempts.push((format!("__{reflected}__"), &swapped));
        }
        let mut has_declined = false;
        for (method, args) in attempts {
            let Some(body) = self.own("own_method", &args[0], Static::Str(method.into()))? else { continue };
            // An overload says how to compile what the method does.
            if matches!(self.resolve(&CallTarget::Operator(name), vals, &[]), Ok(Resolution::Function(f, _)) if !f.library)
            {
                return self.library_operator(name, vals).map(Some);
            }
            let result = self.call_override(&body, args, &[])?;
            let declined = self.support("NotImplemented")?;
            if matches!(&result, Val::Union(_, variants) if variants.contains(&declined)) {
                return Err(unsupported("an operator that gives `NotImplemented` only for some values").into());
            }
            if result != declined {
                return Ok(Some(result));
            }
            has_declined |= std::ptr::eq(args, vals);
        }
        // A class's own `+` and `*` replace the tuple's.
        if has_declined
            && matches!(stem, "add" | "mul")
            && vals[0].items().is_some()
            && !matches!(vals[1], Val::Array(_))
        {
            return Err(self.unsupported_operator(name, vals).into());
        }
        Ok(None)
    }
}
