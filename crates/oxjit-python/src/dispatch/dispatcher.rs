//! The call path: from Python arguments to the version compiled for their types.

use super::compiled::Compiled;
use super::entry::Entry;
use super::parameters::{Arguments, Keywords, Parameters};
use super::published::{Published, are_plain};
use super::vectorcall;
use crate::errors;
use crate::gil::{IS_FREE_THREADED, exclusively, letting_others_in};
use crate::hooks::Hook;
use crate::kept::intern;
use crate::marshal::flatten::Flattened;
use crate::marshal::instances::Instance;
use crate::marshal::objects::text;
use crate::marshal::value::Fields;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, ffi};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

/// A variable whose value went into compiled code. The holder is a globals dict or a closure cell.
pub struct Watch {
    holder: Py<PyAny>,
    name: Py<PyString>,
    value: Py<PyAny>,
}

#[derive(Default)]
struct State {
    parameters: Option<Rc<Parameters>>,
    /// By the key of the arguments. For a kernel or an offloaded function, that includes the device.
    entries: FxHashMap<Box<[u64]>, Rc<Entry>>,
    /// One of the entries. Most functions are called with the same types again and again.
    latest: Option<Rc<Entry>>,
    watches: Rc<[Watch]>,
    /// The versions that have copies of global containers or instances.
    holders: Vec<Py<Compiled>>,
    /// The strings and the dicts' keys among the arguments of each call that was compiled with them as constants.
    constant_strings: Vec<Vec<Arc<str>>>,
    /// Whether the function has failed to compile without them.
    needs_constant_strings: bool,
}

/// A string that picks an option has a few values, and compiles best as a constant. One with more is data.
const MAX_CONSTANT_STRINGS: usize = 8;

/// The base of the package's dispatchers, whose `_missed`, `_rebound`, `_outdated` and `_truncated` it calls.
#[pyclass(frozen, subclass, module = "oxjit._native")]
#[derive(Default)]
pub struct Dispatcher {
    /// Never borrowed while Python code can run. A call holds its own references to what it uses, and what is
    /// replaced is dropped after the borrow ends.
    state: RefCell<State>,
    /// Null, or the last of `history`.
    published: AtomicPtr<Published>,
    history: RefCell<Vec<Rc<Published>>>,
    pub vectorcall: vectorcall::Slot,
}

// SAFETY: the cells are touched only while the GIL is held, and nothing changes what has been published.
unsafe impl Send for Dispatcher {}
// SAFETY: as above.
unsafe impl Sync for Dispatcher {}

impl Watch {
    #[inline]
    pub fn holds(&self, py: Python<'_>) -> bool {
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
    pub fn parameters(&self) -> PyResult<Rc<Parameters>> {
        let parameters = self.state.borrow().parameters.clone();
        parameters.ok_or_else(|| PyRuntimeError::new_err("this dispatcher has no function"))
    }

    #[inline]
    pub fn known(&self, key: &[u64]) -> Option<Rc<Entry>> {
        self.state.borrow().entries.get(key).cloned()
    }

    pub fn remember(&self, entry: Entry) -> Rc<Entry> {
        let entry = Rc::new(entry);
        let replaced = self.state.borrow_mut().entries.insert(entry.key.clone(), entry.clone());
        drop(replaced);
        entry
    }

    /// Flattens the arguments, one for each parameter, and finds or compiles the code for their types.
    #[inline(always)]
    fn find<'py>(
        slf: &Bound<'py, Self>,
        args: &[Bound<'py, PyAny>],
        flattened: &mut Flattened<'py>,
    ) -> PyResult<Rc<Entry>> {
        for (index, arg) in args.iter().enumerate() {
            flattened.push(arg, 0).map_err(|error| Self::blame(slf, index, error))?;
        }
        let key = &*flattened.key;
        if let Some(latest) = &slf.get().state.borrow().latest
            && latest.key.len() == key.len()
            && latest.key.iter().zip(key).all(|(a, b)| a == b)
        {
            return Ok(latest.clone());
        }
        let entry = match slf.get().known(key) {
            Some(entry) => entry,
            None => match Self::find_for_any_strings(slf, args)? {
                Some((entry, instead)) => {
                    *flattened = instead;
                    return Ok(entry);
                }
                None => Self::missed(slf, args, key)?,
            },
        };
        let replaced = slf.get().state.borrow_mut().latest.replace(entry.clone());
        drop(replaced);
        Ok(entry)
    }

    #[inline(never)]
    fn refresh_globals(slf: &Bound<'_, Self>) -> PyResult<()> {
        let py = slf.py();
        let holders: Vec<_> = slf.get().state.borrow().holders.iter().map(|holder| holder.clone_ref(py)).collect();
        for compiled in holders.iter().map(Py::get) {
            if !compiled.globals.refresh(py, &compiled.objects)? {
                return slf.call_method0(intern!(py, "_outdated")).map(drop);
            }
        }
        Ok(())
    }

    #[cold]
    pub fn blame(slf: &Bound<'_, Self>, index: usize, error: PyErr) -> PyErr {
        let (py, Ok(parameters)) = (slf.py(), slf.get().parameters()) else { return error };
        errors::bad_argument(parameters.function.bind(py), parameters.names[index].bind(py), error)
    }

    /// The code that takes these arguments' strings at run time, once enough others have been constants.
    #[inline(never)]
    fn find_for_any_strings<'py>(
        slf: &Bound<'py, Self>,
        args: &[Bound<'py, PyAny>],
    ) -> PyResult<Option<(Rc<Entry>, Flattened<'py>)>> {
        let is_string = |arg: &&Bound<PyAny>| arg.is_instance_of::<PyString>();
        let mut strings = args.iter().filter(is_string).map(text).collect::<PyResult<Vec<_>>>()?;
        let as_settings = |arg: &Bound<'py, PyAny>| Instance::of_settings(arg.cast_exact().ok()?, true);
        for settings in args.iter().filter_map(as_settings) {
            strings.extend(settings.fields()?.iter().map(|field| text(&field.0)).collect::<PyResult<Vec<_>>>()?);
        }
        {
            let state = &mut *slf.get().state.borrow_mut();
            if strings.is_empty() || state.needs_constant_strings || state.constant_strings.contains(&strings) {
                return Ok(None);
            } else if state.constant_strings.len() < MAX_CONSTANT_STRINGS {
                state.constant_strings.push(strings);
                return Ok(None);
            }
        }
        let as_data = |arg: &Bound<'py, PyAny>| {
            if is_string(&arg) {
                Fields::of_text(arg).map(Bound::into_any)
            } else if as_settings(arg).is_some() && Instance::of_settings(arg.cast()?, false).is_none() {
                Hook::Simplify.call(slf.py(), (arg,))
            } else {
                Ok(arg.clone())
            }
        };
        let given = args;
        let args = given.iter().map(as_data).collect::<PyResult<Vec<_>>>()?;
        if args.iter().zip(given).all(|(new, old)| new.is(old)) {
            return Ok(None);
        }
        let mut flattened = Flattened::default();
        match Self::find(slf, &args, &mut flattened) {
            Err(error) if errors::is_typing_error(slf.py(), &error) => {
                slf.get().state.borrow_mut().needs_constant_strings = true;
                Ok(None)
            }
            found => Ok(Some((found?, flattened))),
        }
    }

    #[cold]
    fn missed<'py>(slf: &Bound<'py, Self>, args: &[Bound<'py, PyAny>], key: &[u64]) -> PyResult<Rc<Entry>> {
        let py = slf.py();
        let entry = Entry::new(py, args, key, |codes| {
            let answer = letting_others_in(py, || slf.call_method1(intern!(py, "_missed"), (codes,)));
            answer.map_err(|error| errors::without_frames(py, error))?.extract()
        })?;
        entry.compiled.get().ensure_is_for_host()?;
        Ok(slf.get().remember(entry))
    }

    #[inline(always)]
    fn run<'py>(slf: &Bound<'py, Self>, args: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
        let mut flattened = Flattened::default();
        let entry = match Self::find(slf, args, &mut flattened) {
            Ok(entry) => entry,
            Err(error) => return Self::refused(slf, args, error),
        };
        if IS_FREE_THREADED && entry.is_self_contained() && are_plain(args) {
            slf.get().publish(slf.py(), &entry, args.len());
        }
        entry.convert(&mut flattened, slf.as_any())?;
        // SAFETY: the entry is the host's for these arguments' types, and they outlive the call.
        unsafe { entry.call(slf.py(), args, &mut flattened) }
    }

    /// Code that calls `literally` may compile once some arguments are constants, and a signature may convert others.
    #[cold]
    fn refused<'py>(slf: &Bound<'py, Self>, args: &[Bound<'py, PyAny>], error: PyErr) -> PyResult<Bound<'py, PyAny>> {
        let py = slf.py();
        if !errors::has_fault(py, &error, oxjit_ir::Fault::NeedsLiteral) {
            let converted = slf.call_method1(intern!(py, "_as_declared"), (PyTuple::new(py, args)?,))?;
            return if converted.is_none() { Err(error) } else { Self::run(slf, &converted.extract::<Vec<_>>()?) };
        }
        let call = (slf, PyTuple::new(py, args)?, error.into_value(py));
        Hook::CallWithConstants.call(py, call)
    }

    fn publish(&self, py: Python<'_>, entry: &Rc<Entry>, count: usize) {
        let (state, mut history) = (self.state.borrow(), self.history.borrow_mut());
        let current = history.last().filter(|_| !self.published.load(Ordering::Relaxed).is_null());
        let mut entries = current.map_or(Vec::new(), |current| current.entries.clone());
        let is_current = state.entries.get(&entry.key).is_some_and(|known| Rc::ptr_eq(known, entry));
        let is_positional = state.parameters.as_ref().is_some_and(|known| known.are_exactly(count));
        if !is_current
            || !is_positional
            || !state.holders.is_empty()
            || entries.iter().any(|known| Rc::ptr_eq(known, entry))
        {
            return;
        }
        entries.push(entry.clone());
        let copy = |Watch { holder, name, value }: &Watch| Watch {
            holder: holder.clone_ref(py),
            name: name.clone_ref(py),
            value: value.clone_ref(py),
        };
        let published = Rc::new(Published { count, watches: state.watches.iter().map(copy).collect(), entries });
        self.published.store(Rc::as_ptr(&published).cast_mut(), Ordering::Release);
        history.push(published);
    }

    /// What `change` gives is dropped once the state is no longer borrowed.
    fn change<T>(&self, py: Python<'_>, change: impl FnOnce(&mut State) -> T) {
        exclusively(py, || {
            self.published.store(std::ptr::null_mut(), Ordering::Release);
            let replaced = change(&mut self.state.borrow_mut());
            drop(replaced);
        });
    }

    #[inline(always)]
    pub fn call<'py>(slf: &Bound<'py, Self>, args: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyAny>> {
        if IS_FREE_THREADED
            // SAFETY: the dispatcher keeps all that it has published.
            && let Some(published) = unsafe { slf.get().published.load(Ordering::Acquire).as_ref() }
            && let Some(outcome) = published.call(slf.as_any(), args)
        {
            return outcome;
        }
        exclusively(slf.py(), || {
            if !slf.get().state.borrow().parameters.as_ref().is_some_and(|known| known.are_exactly(args.len())) {
                return Self::bind_and_call(slf, args, &mut std::iter::empty());
            }
            Self::check_watches(slf)?;
            Self::run(slf, args)
        })
    }

    #[inline(never)]
    pub fn bind_and_call<'py>(
        slf: &Bound<'py, Self>,
        args: &[Bound<'py, PyAny>],
        keywords: Keywords<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        exclusively(slf.py(), || {
            Self::check_watches(slf)?;
            Self::run(slf, &slf.get().parameters()?.bind(slf.py(), args, keywords)?)
        })
    }

    #[inline(always)]
    pub fn check_watches(slf: &Bound<'_, Self>) -> PyResult<()> {
        let (watches, has_holders) = {
            let State { watches, holders, .. } = &*slf.get().state.borrow();
            ((!watches.is_empty()).then(|| watches.clone()), !holders.is_empty())
        };
        if watches.is_some_and(|watches| !watches.iter().all(|watch| watch.holds(slf.py()))) {
            slf.call_method0(intern!(slf.py(), "_rebound"))?;
        }
        if has_holders { Self::refresh_globals(slf) } else { Ok(()) }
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
        Self::bind_and_call(slf, &args.iter().collect::<Arguments>(), &mut keywords.into_iter().flatten())
    }

    /// The code that a call with these arguments would run.
    #[pyo3(signature = (*args, **keywords))]
    fn _version_for<'py>(
        slf: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Py<Compiled>> {
        let args = args.iter().collect::<Arguments>();
        exclusively(slf.py(), || {
            let bound = slf.get().parameters()?.bind(slf.py(), &args, &mut keywords.into_iter().flatten())?;
            Ok(Self::find(slf, &bound, &mut Flattened::default())?.compiled.clone_ref(slf.py()))
        })
    }

    fn _check_watches(slf: &Bound<'_, Self>) -> PyResult<()> {
        exclusively(slf.py(), || Self::check_watches(slf))
    }

    fn _hold(&self, py: Python<'_>, compiled: Py<Compiled>) {
        self.change(py, |state| state.holders.push(compiled));
    }

    /// Starts afresh with this function.
    fn _configure(slf: &Bound<'_, Self>, function: &Bound<'_, PyAny>) -> PyResult<()> {
        // Then threads that call it do not fight over its reference count.
        #[cfg(Py_GIL_DISABLED)]
        // SAFETY: it is a live object that the collector tracks.
        unsafe {
            PyUnstable_Object_EnableDeferredRefcount(slf.as_ptr())
        };
        let parameters = Some(Rc::new(Parameters::of(function)?));
        slf.get().change(slf.py(), |state| std::mem::replace(state, State { parameters, ..State::default() }));
        Ok(())
    }

    fn _forget_calls(&self, py: Python<'_>) {
        self.change(py, |state| (std::mem::take(&mut state.entries), state.latest.take()));
    }

    fn _watch(&self, py: Python<'_>, variables: Vec<(Py<PyAny>, Py<PyString>, Py<PyAny>)>) {
        let watches = variables.into_iter().map(|(holder, name, value)| Watch { holder, name, value }).collect();
        self.change(py, |state| std::mem::replace(&mut state.watches, watches));
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let (Ok(state), Ok(history)) = (self.state.try_borrow(), self.history.try_borrow()) else { return Ok(()) };
        state.parameters.iter().try_for_each(|parameters| parameters.traverse(&visit))?;
        let mut entries: Vec<_> = state.entries.values().chain(history.iter().flat_map(|each| &each.entries)).collect();
        entries.sort_unstable_by_key(|entry| Rc::as_ptr(entry));
        entries.dedup_by_key(|entry| Rc::as_ptr(entry));
        entries.iter().try_for_each(|entry| entry.traverse(&visit))?;
        state.holders.iter().try_for_each(|holder| visit.call(holder))?;
        let mut watches = state.watches.iter().chain(history.iter().flat_map(|each| &each.watches));
        watches.try_for_each(|watch| visit.call(&watch.holder).and_then(|()| visit.call(&watch.value)))
    }

    fn __clear__(&self, py: Python<'_>) {
        self.change(py, |state| (std::mem::take(state), self.history.take()));
    }
}

#[cfg(Py_GIL_DISABLED)]
unsafe extern "C" {
    fn PyUnstable_Object_EnableDeferredRefcount(object: *mut ffi::PyObject) -> std::ffi::c_int;
}

/// One argument for each of a dispatcher's parameters.
#[pyfunction]
pub fn bind_arguments<'py>(
    dispatcher: &Bound<'py, Dispatcher>,
    args: &Bound<'py, PyTuple>,
    keywords: &Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyTuple>> {
    let py = args.py();
    let args: Arguments = args.iter().collect();
    exclusively(py, || PyTuple::new(py, dispatcher.get().parameters()?.bind(py, &args, &mut keywords.iter())?))
}
