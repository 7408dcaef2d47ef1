//! Finds the lists among a call's results that nothing else holds. Those can go to Python as copies. Any other is
//! still in a typed container or a field, so Python must be given that very list.

use super::layout::{held_variant, object_at, width};
use super::objects::Objects;
use oxjit_front::{Group, Type};
use oxjit_runtime::List;
use rustc_hash::FxHashMap;

pub struct Census<'a> {
    objects: &'a Objects,
    /// For each list found, how many of its references are not yet accounted for.
    others: FxHashMap<u64, usize>,
}

impl<'a> Census<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        Census { objects, others: FxHashMap::default() }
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
                Type::Group(Group::Struct(class, _), _) if !self.objects.is_mirrored(*class) => {}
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

    /// # Safety
    /// The list must have such items.
    pub unsafe fn count_items(&mut self, item: &Type, list: &mut List) {
        if self.objects.has_containers(item) {
            // SAFETY: the caller vouches for the items.
            (0..list.length).for_each(|at| unsafe { self.count(item, list.item(at)) });
        }
    }
}
