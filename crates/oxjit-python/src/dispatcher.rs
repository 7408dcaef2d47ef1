//! The call path: from Python arguments to the version compiled for their types.

use crate::binding::{Arguments, Flattened, Parameters};
use crate::compiled::Compiled;
use crate::conversion::Conversion;
use crate::errors;
use crate::objects::Objects;
use oxjit_ir::DType;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, ffi, intern};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

/// What to do with arguments of some types.
struct Entry {
    compiled: Py<Compiled>,
    conversion: Option<Conversion>,
    nogil: bool,
    /// The objects whose addresses are in the key, so that no other can take their place.
    objects: Objects,
}

/// A variable whose value went into compiled code. The holder is a globals dict or a closure cell.
struct Watch {
    holder: Py<PyAny>,
    name: Py<PyString>,
    value: Py<PyAny>,
}

#[derive(Default)]
struct State {
    parameters: Option<Rc<Parameters>>,
    entries: FxHashMap<Box<[u64]>, Rc<Entry>>,
    watches: Vec<Watch>,
}

/// The base of `oxjit._dispatcher.Dispatcher`, whose `_missed`, `_rebound` and `_truncated` it calls.
#[pyclass(frozen, subclass, module = "oxjit._native")]
#[derive(Default)]
pub struct Dispatcher {
    /// Never borrowed while Python code can run. A call holds its own references to what it uses, and what is
    /// replaced is dropped after the borrow ends.
    state: RefCell<State>,
}

// SAFETY: the module declares that it needs the GIL, and the state is touched only while that is held.
unsafe impl Send for Dispatcher {}
// SAFETY: as above.
unsafe impl Sync for Dispatcher {}

impl Watch {
    #[inline]
    fn holds(&self, py: Python<'_>) -> bool {
        if self.holder.bind(py).is_instance_of::<PyDict>() {
            // SAFETY: the holder is a dict and the name a string. The result is only compared.
            return unsafe { ffi::PyDict_GetItemWithError(self.holder.as_ptr(), self.name.as_ptr()) }
                == self.value.as_ptr();
        }
        self.holder.getattr(py, intern!(py, "cell_contents")).is_ok_and(|value| value.is(&self.value))
    }
}

impl Dispatcher {
    #[inline]
    fn parameters(&self) -> PyResult<Rc<Parameters>> {
        let parameters = self.state.borrow().parameters.clone();
        parameters.ok_or_else(|| PyRuntimeError::new_err("this dispatcher has no function"))
    }

    #[inline(always)]
    fn find<'py>(
        slf: &Bound<'py, Self>,
        parameters: &Parameters,
        args: &[Bound<'py, PyAny>],
        flattened: &mut Flattened<'py>,
    ) -> PyResult<Rc<Entry>> {
        let py = slf.py();
        for (arg, name) in args.iter().zip(&parameters.names) {
            let blame = |error| errors::bad_argument(parameters.function.bind(py), name.bind(py), error);
            flattened.push(arg, 0).map_err(blame)?;
        }
        let known = slf.get().state.borrow().entries.get(&flattened.key[..]).cloned();
        match known {
            Some(entry) => Ok(entry),
            None => Self::missed(slf, args, flattened),
        }
    }

    #[cold]
    fn missed<'py>(
        slf: &Bound<'py, Self>,
        args: &[Bound<'py, PyAny>],
        flattened: &Flattened<'py>,
    ) -> PyResult<Rc<Entry>> {
        let (py, mut objects) = (slf.py(), Objects::default());
        let actual = args.iter().map(|arg| objects.type_of(arg)).collect::<PyResult<Vec<_>>>()?;
        let codes = actual.iter().map(|ty| objects.encode(py, ty)).collect::<PyResult<Vec<_>>>()?;
        let answer = slf.call_method1(intern!(py, "_missed"), (PyTuple::new(py, codes)?,))?;
        let (compiled, nogil): (Py<Compiled>, bool) = answer.extract()?;
        let conversion = Conversion::between(&actual, &compiled.get().params);
        let entry = Rc::new(Entry { compiled, conversion, nogil, objects });
        let replaced = slf.get().state.borrow_mut().entries.insert(flattened.key[..].into(), entry.clone());
        drop(replaced);
        Ok(entry)
    }
}

#[pymethods]
impl Dispatcher {
    #[new]
    #[pyo3(signature = (*_args, **_keywords))]
    fn new(_args: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self::default()
    }

    #[pyo3(signature = (*args, **keywords))]
    fn __call__<'py>(
        slf: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, parameters) = (slf.py(), slf.get().parameters()?);
        Self::_check_watches(slf)?;
        let bound: Arguments = match keywords {
            None if parameters.are_exactly(args.len()) => args.iter().collect(),
            _ => parameters.bind(args, keywords)?,
        };
        let mut flattened = Flattened::default();
        let entry = Self::find(slf, &parameters, &bound, &mut flattened)?;
        if let Some(conversion) = &entry.conversion {
            let truncated = |param: usize, value: f64, to: DType| {
                slf.call_method1(intern!(py, "_truncated"), (param, value, to.name())).map(drop)
            };
            flattened.words = conversion.apply(&flattened.words, &truncated)?;
        }
        // SAFETY: the entry is the one for these arguments' types, and `bound` keeps them alive.
        unsafe { entry.compiled.get().call(py, &flattened.words, entry.nogil) }
    }

    /// The code that a call with these arguments would run.
    #[pyo3(signature = (*args, **keywords))]
    fn _version_for<'py>(
        slf: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Py<Compiled>> {
        let parameters = slf.get().parameters()?;
        let entry = Self::find(slf, &parameters, &parameters.bind(args, keywords)?, &mut Flattened::default())?;
        Ok(entry.compiled.clone_ref(slf.py()))
    }

    #[inline(always)]
    fn _check_watches(slf: &Bound<'_, Self>) -> PyResult<()> {
        let unchanged = slf.get().state.borrow().watches.iter().all(|watch| watch.holds(slf.py()));
        if unchanged { Ok(()) } else { slf.call_method0(intern!(slf.py(), "_rebound")).map(drop) }
    }

    /// Starts afresh with this function.
    fn _configure(&self, function: &Bound<'_, PyAny>) -> PyResult<()> {
        let parameters = Some(Rc::new(Parameters::of(function)?));
        drop(self.state.replace(State { parameters, ..State::default() }));
        Ok(())
    }

    fn _forget_calls(&self) {
        let entries = std::mem::take(&mut self.state.borrow_mut().entries);
        drop(entries);
    }

    fn _watch(&self, variables: Vec<(Py<PyAny>, Py<PyString>, Py<PyAny>)>) {
        let watches = variables.into_iter().map(|(holder, name, value)| Watch { holder, name, value }).collect();
        let replaced = std::mem::replace(&mut self.state.borrow_mut().watches, watches);
        drop(replaced);
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let Ok(state) = self.state.try_borrow() else { return Ok(()) };
        state.parameters.iter().try_for_each(|parameters| parameters.traverse(&visit))?;
        for entry in state.entries.values() {
            visit.call(&entry.compiled)?;
            entry.objects.traverse(&visit)?;
        }
        state.watches.iter().try_for_each(|watch| visit.call(&watch.holder).and_then(|()| visit.call(&watch.value)))
    }

    fn __clear__(&self) {
        drop(self.state.take());
    }
}
