//! Finds which classes must be shared, and what their storage holds.

use crate::instance::{Class, Form, Layout};
use crate::trace::{Stop, Traced, Tracer};
use crate::{Handle, Type};
use oxjit_ir::Diagnostic;
use rustc_hash::{FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

type Fields = Vec<(Arc<str>, Type)>;

/// What has been learnt of the program's classes.
#[derive(Default)]
pub struct Classes {
    /// The shared classes. One has no fields until an instance has been seen.
    shared: Vec<(Class, Option<Fields>)>,
    /// Those whose `__init__` lets the instance out, or calls itself, and so needs the storage from the start.
    pub escaping: FxHashSet<Class>,
    /// The dicts that are used in ways that need a hash table.
    pub tables: FxHashSet<Class>,
    /// Each class's fields in the order first seen, so that instances with the same ones have one type.
    pub orders: FxHashMap<Handle, Vec<Arc<str>>>,
    /// A layout has changed. The trace goes on, to learn more, and then starts again.
    pub is_stale: bool,
    /// The error for a field that was read and that nothing has been seen to assign so far.
    pub missing: Option<Box<Diagnostic>>,
}

impl Classes {
    pub fn is_shared(&self, class: &Class) -> bool {
        self.shared.iter().any(|shared| shared.0 == *class)
    }
}

/// The origin of the list in a field.
pub fn field_origin(class: &Class, name: &str) -> u64 {
    rustc_hash::FxBuildHasher.hash_one((class, name))
}

impl Tracer<'_> {
    pub fn share(&mut self, class: &Class) -> Stop {
        if !self.memory.classes.is_shared(class) {
            self.memory.classes.shared.push((class.clone(), None));
        }
        self.forget_types()
    }

    pub fn escape(&mut self, class: &Class) -> Stop {
        self.memory.classes.escaping.insert(class.clone());
        self.share(class)
    }

    /// Starts again without the types learnt so far, which may hold a value in a form that it no longer has.
    pub fn forget_types(&mut self) -> Stop {
        self.memory.classes.shared.iter_mut().for_each(|shared| shared.1 = None);
        self.memory.resumables.clear();
        self.memory.list_items.clear();
        Stop::Restart
    }

    /// Shares the first class that has a value in this type, in a part that passes the test.
    pub fn share_any(&mut self, ty: &Type, test: &impl Fn(&Type, &Class) -> bool) -> Traced<()> {
        let mut pending = vec![ty.clone()];
        let mut seen = FxHashSet::default();
        while let Some(ty) = pending.pop() {
            match ty.as_instance() {
                Some((class, Form::Value)) if test(&ty, class) => return Err(self.share(class)),
                Some((class, Form::Unfinished(_))) => return Err(self.escape(class)),
                Some((class, Form::Shared)) if seen.insert(class.clone()) => {
                    pending.extend(self.layout(class).fields.into_iter().map(|field| field.1));
                }
                _ => pending.extend(ty.parts().iter().cloned()),
            }
        }
        Ok(())
    }

    /// For a value that Python sees while the compiled code goes on. Each side must see the other's stores.
    pub fn share_with_python(&mut self, ty: &Type) -> Traced<()> {
        self.share_any(&self.learnt(ty), &|_, class| !class.is_frozen)
    }

    pub fn layout(&self, class: &Class) -> Layout {
        let known = self.memory.classes.shared.iter().find(|shared| shared.0 == *class);
        let field = |(name, ty): &(Arc<str>, Type)| {
            let wider = self.memory.list_items.get(&field_origin(class, name));
            let ty = wider.map_or(ty.clone(), |item| ty.join(&Type::List(Box::new(item.clone()))));
            (name.clone(), self.learnt(&ty))
        };
        let fields = known.iter().filter_map(|known| known.1.as_ref()).flatten().map(field).collect();
        Layout { class: class.clone(), fields }
    }

    pub fn layouts(&self) -> Vec<Layout> {
        self.memory.classes.shared.iter().map(|shared| self.layout(&shared.0)).collect()
    }

    /// Makes room in a class's layout for values of these types. With `is_whole`, an instance has no other fields.
    pub fn fit_layout(&mut self, class: &Class, given: &[(Arc<str>, Type)], is_whole: bool) -> Layout {
        let old = self.layout(class).fields;
        let mut new = old.clone();
        let classes = &mut self.memory.classes;
        let Some((_, fields)) = classes.shared.iter_mut().find(|shared| shared.0 == *class) else {
            return self.layout(class);
        };
        for (name, ty) in new.iter_mut().filter(|_| is_whole) {
            if given.iter().all(|field| field.0 != *name) {
                *ty = ty.join(&Type::Unbound);
            }
        }
        for (name, ty) in given {
            match new.iter_mut().find(|field| field.0 == *name) {
                Some(field) => field.1 = field.1.join(&ty.stored()),
                None if fields.is_none() => new.push((name.clone(), ty.stored())),
                None => new.push((name.clone(), Type::Unbound.join(&ty.stored()))),
            }
        }
        let was_in_use = fields.replace(new).is_some();
        let layout = self.layout(class);
        self.memory.classes.is_stale |= was_in_use && layout.fields != old;
        layout
    }
}
