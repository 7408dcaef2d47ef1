//! The objects of one module as one string of bytes, which is what the cache keeps. Each follows its length.

pub(crate) fn join(objects: &[Vec<u8>]) -> Vec<u8> {
    let mut bundle = Vec::new();
    for object in objects {
        bundle.extend(object.len().to_le_bytes());
        bundle.extend(object);
    }
    bundle
}

/// An object that is cut short is left out.
pub(crate) fn split(mut bundle: &[u8]) -> Vec<&[u8]> {
    let next = || {
        let (length, rest) = bundle.split_first_chunk()?;
        let (object, rest) = rest.split_at_checked(usize::from_le_bytes(*length))?;
        bundle = rest;
        Some(object)
    };
    std::iter::from_fn(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_objects_come_back() {
        let objects = [vec![1, 2, 3], vec![], vec![4, 5]];
        let bundle = join(&objects);
        assert_eq!(split(&bundle), objects);
        assert_eq!(split(&bundle[..bundle.len() - 1]), objects[..2]);
    }
}
