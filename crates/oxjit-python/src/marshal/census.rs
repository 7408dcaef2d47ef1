//! Finds the lists among a call's results that nothing else holds. Those can go to Python as copies. Any other is
//! still in a typed container or a field, so Python must be given that very list.

use super::layout::{gathered, held_variant, object_at, width};
use super::objects::Objects;
use oxjit_front::{Group, Type};
use oxjit_runtime::List;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Census<'a> {
    objects: &'a Objects,
    /// For each list found, how many of its references are not yet accounted for.
    others: FxHashMap<u64, usize>,
    /// The storage of each instance found, and those whose fields are still to be counted.
    instances: FxHashSet<u64>,
    pending: Vec<(Type, u64)>,
}

impl<'a> Census<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        Census { objects, others: FxHashMap::default(), instances: FxHashSet::default(), pending: Vec::new() }
    }

    pub fn is_held_elsewhere(&self, list: u64) -> bool {
        self.others.get(&list).is_some_and(|&others| others > 0)
    }

    /// Accounts for the references in a value.
    ///
    /// # Safety
    /// `words` must begin with a live value of type `ty`.
    pub unsafe fn count(&mut self, ty: &Type, words: &[u64]) {
        // SAFETY: the caller vouches for the words.
        unsafe {
            match ty {
                Type::List(item) => {
                    let object = object_at(words[0]);
                    let others = self.others.entry(words[0]).or_insert_with(|| (*object).reference_count());
                    *others = others.saturating_sub(1);
                    if *others == 0 {
                        self.count_items(item, List::of(object));
                    }
                }
                _ if self.objects.layout_of(ty).is_some() => self.count_fields(ty, words[0]),
                Type::Group(Group::Struct(_, class), _) if class.instance.is_none() && !self.objects.is_copied(ty) => {}
                Type::Group(_, members) => {
                    let mut start = 0;
                    for member in members {
                        self.count(member, &words[start..]);
                        start += width(member);
                    }
                }
                Type::Union(variants) => {
                    let (variant, words) = held_variant(variants, words);
                    self.count(variant, words);
                }
                _ => {}
            }
        }
    }

    /// No instance outlasts the call, so its references are accounted for whatever else holds it.
    ///
    /// # Safety
    /// The word must be a live instance of this type.
    pub unsafe fn count_fields(&mut self, ty: &Type, storage: u64) {
        if !self.instances.insert(storage) {
            return;
        }
        self.pending.push((ty.clone(), storage));
        // The outermost call goes through them all, as a chain may be longer than the stack is deep.
        let mut next = if self.pending.len() == 1 { 0 } else { return };
        while let Some((ty, storage)) = self.pending.get(next).cloned() {
            let Some((layout, places)) = self.objects.layout_of(&ty) else { break };
            let objects = self.objects;
            for (field, places) in
                layout.fields.iter().zip(places).filter(|(field, _)| objects.has_containers(&field.1))
            {
                // SAFETY: the caller vouches for the instance, which keeps its fields alive.
                unsafe { self.count(&field.1, &gathered(List::of(object_at(storage)).all_words(), places)) };
            }
            next += 1;
        }
        self.pending.clear();
    }

    /// # Safety
    /// The list must have such items.
    pub unsafe fn count_items(&mut self, item: &Type, list: &mut List) {
        if self.objects.has_containers(item) {
            // SAFETY: the caller vouches for the items.
            (0..list.length).for_each(|at| unsafe { self.count(item, list.item(at)) });
        }
    }
}
