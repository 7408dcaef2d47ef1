//! Where the parts of a value lie among its words.

use oxjit_front::{Group, Type};
use oxjit_runtime::{Object, oxjit_release, oxjit_retain};
use std::ptr::with_exposed_provenance_mut;

pub fn object_at(word: u64) -> *mut Object {
    with_exposed_provenance_mut(word as usize)
}

/// How many words a value of this type takes.
pub fn width(ty: &Type) -> usize {
    match ty {
        Type::Unbound | Type::Static(_) => 0,
        Type::Scalar { dtype, .. } => dtype.element().parts.into(),
        Type::Array(array) => 2 + 2 * usize::from(array.ndim),
        Type::Group(_, members) => members.iter().map(width).sum(),
        Type::List(_) => 1,
        Type::Union(variants) => 1 + variants.iter().map(width).sum::<usize>(),
    }
}

/// Finds the places, among the words, of the owners of the arrays that are flagged.
/// `flags` has one for each array, and one for each other word.
pub fn find_owners(types: &[Type], mut start: usize, flags: &mut dyn Iterator<Item = bool>, owners: &mut Vec<usize>) {
    for ty in types {
        match ty {
            Type::Array(_) => owners.extend(flags.next().unwrap_or(true).then_some(start)),
            Type::Group(_, members) => find_owners(members, start, flags, owners),
            Type::Union(variants) => {
                flags.next();
                find_owners(variants, start + 1, flags, owners);
            }
            _ => flags.take(width(ty)).for_each(drop),
        }
        start += width(ty);
    }
}

/// The part of this type, if any, that has no Python form.
pub fn unboxable(ty: &Type) -> Option<&Type> {
    match ty {
        Type::Group(Group::Inner(_), _) if ty.as_undecided().is_none() && !ty.is_graph() => Some(ty),
        _ => ty.parts().iter().find_map(unboxable),
    }
}

/// The variant that a union holds, and the words from its first on.
pub fn held_variant<'a>(variants: &'a [Type], words: &'a [u64]) -> (&'a Type, &'a [u64]) {
    let held = words[0] as usize;
    let start = 1 + variants[..held].iter().map(width).sum::<usize>();
    (&variants[held], &words[start..])
}

/// Adds a reference to everything that boxing the value would take one from.
///
/// # Safety
/// `words` must begin with a live value of type `ty`.
pub unsafe fn retain(ty: &Type, words: &[u64]) {
    // SAFETY: the caller vouches for the words.
    each_reference(ty, words, &|object| unsafe { oxjit_retain(object) });
}

/// The inverse of [`retain`].
///
/// # Safety
/// As for [`retain`], and the caller must own those references.
pub unsafe fn release(ty: &Type, words: &[u64]) {
    // SAFETY: the caller vouches for the words.
    each_reference(ty, words, &|object| unsafe { oxjit_release(object) });
}

fn each_reference(ty: &Type, words: &[u64], visit: &impl Fn(*mut Object)) {
    match ty {
        Type::Array(_) | Type::List(_) => visit(object_at(words[0])),
        Type::Union(variants) => {
            let (variant, words) = held_variant(variants, words);
            each_reference(variant, words, visit);
        }
        Type::Group(_, members) => {
            members.iter().fold(0, |start, member| {
                each_reference(member, &words[start..], visit);
                start + width(member)
            });
        }
        _ => {}
    }
}

/// The words of an instance's field, from their places in its storage.
pub fn gathered(storage: &[u64], places: &[usize]) -> smallvec::SmallVec<[u64; 8]> {
    places.iter().map(|&place| storage[place]).collect()
}
