//! The functions that have been compiled, so that each shape is compiled once.

use crate::{Device, Function, Result};
use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A program whose shapes keep changing must not keep the code for all of them.
const MAX_KEPT: usize = 256;

/// The name of a function, its device and its shape. The type of its results tells the number types apart.
pub(super) type Key = (&'static str, Device, [usize; 3]);
type Entry = (Key, Arc<dyn Any + Send + Sync>);

/// The most recently used comes last.
fn entries() -> MutexGuard<'static, Vec<Entry>> {
    static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn find<R: 'static>(key: Key) -> Option<Arc<Function<R>>> {
    let mut entries = entries();
    let at = entries.iter().rposition(|entry| entry.0 == key && entry.1.is::<Function<R>>())?;
    entries[at..].rotate_left(1);
    entries.last()?.1.clone().downcast().ok()
}

/// Other threads do not wait while one compiles.
pub(super) fn cached<R: 'static>(key: Key, compile: impl FnOnce() -> Result<Function<R>>) -> Result<Arc<Function<R>>> {
    if let Some(function) = find(key) {
        return Ok(function);
    }
    let function = Arc::new(compile()?);
    let mut entries = entries();
    if entries.len() == MAX_KEPT {
        entries.remove(0);
    }
    entries.push((key, function.clone()));
    Ok(function)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Array, Element, Graph};

    fn copier<T: Element>(shape: [usize; 3]) -> Result<Arc<Function<Array<T>>>> {
        let graph = Graph::new();
        cached(("copy", Device::cpu(), shape), || graph.compile(Device::cpu(), graph.input::<T>(&shape)))
    }

    #[test]
    fn each_shape_and_type_is_compiled_once() -> Result<()> {
        let first = copier::<f32>([1, 2, 1])?;
        let wider = copier::<f64>([1, 2, 1])?;
        let longer = copier::<f32>([2, 2, 1])?;
        assert!(!Arc::ptr_eq(&first, &longer));
        assert!(Arc::ptr_eq(&first, &copier([1, 2, 1])?) && Arc::ptr_eq(&wider, &copier([1, 2, 1])?));
        Ok(())
    }
}
