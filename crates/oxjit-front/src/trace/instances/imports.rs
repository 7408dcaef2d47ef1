//! Values that come from Python: arguments, and the globals that can change. The host types each instance as a value
//! where it can, and is told which forms the code has settled on.

use crate::instance::{Class, Form};
use crate::trace::{Traced, Tracer};
use crate::value::{List, Val};
use crate::{Constant, Handle, Static, Type};
use oxjit_ir::{Diagnostic, Fault, Ty};
use std::hash::BuildHasher;
use std::rc::Rc;

/// A global that the code reads as the one item of a list. The host makes that list, and gives the symbol its address.
pub struct Held {
    pub object: Handle,
    /// The type that the host gave it, and the one that it has in the code.
    pub given: Type,
    pub ty: Type,
    pub symbol: String,
}

impl Tracer<'_> {
    /// The type that a value has in this code. `source` tells it from the others that come from Python.
    pub fn imported(&mut self, ty: &Type, source: impl std::hash::Hash) -> Traced<Type> {
        // Each empty list is an origin of its own.
        let mut origins = (0..).map(|count: u64| rustc_hash::FxBuildHasher.hash_one((&source, count)));
        let mut numbered = |ty: &Type| ty.as_undecided().and_then(|_| origins.next()).map(Type::undecided);
        let ty = ty.replaced(&mut numbered);
        let ty = self.in_settled_forms(&ty)?;
        Ok(self.learnt(&ty))
    }

    fn in_settled_forms(&mut self, ty: &Type) -> Traced<Type> {
        if !ty.has_instance() {
            return Ok(ty.clone());
        }
        if let Some((class, Form::Shared)) = ty.as_instance() {
            return if self.memory.classes.is_shared(class) { Ok(ty.clone()) } else { Err(self.share(class)) };
        }
        let mut parts = ty.parts().iter().map(|part| self.in_settled_forms(part)).collect::<Traced<Vec<_>>>()?;
        Ok(match ty {
            _ if ty.is_graph() => parts.swap_remove(0),
            Type::Group(group, _) if let Some((class, _)) = group.as_instance() => {
                let fields: Vec<_> = group.field_names().iter().cloned().zip(parts[1..].iter().cloned()).collect();
                fields.iter().for_each(|field| _ = self.order_with(class.handle, &field.0));
                if self.memory.classes.tables.contains(class) {
                    self.table_type(class, &parts[1..])?
                } else if self.memory.classes.is_shared(class) {
                    self.fit_layout(class, &fields, true);
                    class.shared_type()
                } else {
                    self.share_if_nested(class, &fields)?;
                    Type::Group(group.clone(), parts)
                }
            }
            Type::Group(group, _) => Type::Group(group.clone(), parts),
            Type::List(_) => {
                self.fit_in_list(&parts[0])?;
                Type::List(Box::new(parts.swap_remove(0)))
            }
            _ => parts.into_iter().reduce(|a, b| a.join_apart(&b)).unwrap_or(Type::Unbound),
        })
    }

    /// Shares a class if its values make an item too wide for a list.
    pub fn fit_in_list(&mut self, item: &Type) -> Traced<()> {
        if item.reference_mask().is_some() { Ok(()) } else { self.share_any(item, &|_, _| true) }
    }

    /// The type of a dict with these values, as a hash table.
    fn table_type(&mut self, class: &Class, values: &[Type]) -> Traced<Type> {
        let Val::Static(table) = self.evaluate_support("table_type", &[])? else {
            return Err(Diagnostic::internal("a dict has no type").into());
        };
        let Type::Group(group, mut columns) = self.host.declared_type(&table)? else {
            return Err(Diagnostic::internal("a dict has no columns").into());
        };
        let undecided = |column: usize| Type::undecided(rustc_hash::FxBuildHasher.hash_one((class, column)));
        let value = values.iter().map(Type::stored).reduce(|a, b| a.join_apart(&b));
        let items = value.map_or([undecided(0), undecided(1)], |value| [Type::text(), value]);
        self.fit_in_list(&items[1])?;
        columns.splice(2.., items.map(|item| Type::List(Box::new(item))));
        Ok(Type::Group(group, columns))
    }

    /// The value of a global, a captured variable, a default or an attribute of a module or a class.
    pub fn variable(&mut self, constant: &Constant) -> Traced {
        let Constant::Held { object, ty, frozen } = constant else { return Ok(self.constant(constant)) };
        let imported = self.imported(ty, object)?;
        if let Some(frozen) = frozen.as_ref().filter(|_| imported == *ty) {
            return Ok(self.constant(frozen));
        }
        if !self.memory.entry.is_on_host() {
            let what = self.subject(&Val::Static(Static::Object(*object)));
            let help = "pass it as an argument, or use a tuple, an array or a frozen dataclass";
            let error =
                Diagnostic::new("unsupported-global", format!("{what}, which can change where a GPU cannot see"));
            return Err(error.fault(Fault::Unsupported).help(help).into());
        }
        self.fit_in_list(&imported)?;
        // No address is this high.
        let key = usize::MAX - object.0 as usize;
        if self.held.iter().all(|held| held.object != *object) {
            let symbol = self.symbol_name(key).to_string();
            self.held.push(Held { object: *object, given: ty.clone(), ty: imported.clone(), symbol });
        }
        let holder = List { object: self.symbol(key, Ty::OBJECT), item: Rc::new(imported), origin: None };
        let first = self.b.int(0);
        self.list_item(&holder, first)
    }
}
