//! On free-threaded Python: what a thread needs to call known code on arrays and numbers, with no lock and no store
//! to shared memory. A dispatcher replaces it whole, and keeps the old ones as long as it lives, since a call may be
//! reading one.

use super::dispatcher::Watch;
use super::entry::Entry;
use crate::marshal::flatten::Flattened;
use crate::marshal::ndarray::Array;
use crate::marshal::numbers::plain_number;
use pyo3::prelude::*;
use std::rc::Rc;

pub struct Published {
    pub count: usize,
    pub watches: Vec<Watch>,
    /// Those that share nothing with another call. Only a thread that has the lock may clone or drop one.
    pub entries: Vec<Rc<Entry>>,
}

pub fn are_plain(args: &[Bound<'_, PyAny>]) -> bool {
    args.iter().all(|arg| Array::exactly(arg).is_some_and(|array| array.ty().is_some()) || plain_number(arg).is_some())
}

impl Published {
    /// None if the call needs the lock.
    #[inline]
    pub fn call<'py>(
        &self,
        dispatcher: &Bound<'py, PyAny>,
        args: &[Bound<'py, PyAny>],
    ) -> Option<PyResult<Bound<'py, PyAny>>> {
        let (py, mut flattened) = (dispatcher.py(), Flattened::default());
        (args.len() == self.count && are_plain(args) && self.watches.iter().all(|watch| watch.holds(py)))
            .then_some(())?;
        args.iter().try_for_each(|arg| flattened.push(arg, 0)).ok()?;
        let entry = self.entries.iter().find(|entry| *entry.key == *flattened.key)?;
        // SAFETY: the entry is the host's for these arguments' types, and they outlive the call.
        Some(entry.convert(&mut flattened, dispatcher).and_then(|()| unsafe { entry.call(py, args, &mut flattened) }))
    }
}
