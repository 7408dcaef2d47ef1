//! Matches the arguments of a call to a function's parameters.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;

const VARARGS: u32 = 0x04;
const VARKEYWORDS: u32 = 0x08;

pub type Arguments<'py> = SmallVec<[Bound<'py, PyAny>; 12]>;

pub type Keywords<'a, 'py> = &'a mut dyn Iterator<Item = (Bound<'py, PyAny>, Bound<'py, PyAny>)>;

/// In the compiler's order: positional, keyword-only, `*args`, then `**kwargs`.
pub struct Parameters {
    pub function: Py<PyAny>,
    pub names: Vec<Py<PyString>>,
    /// One for each parameter but those two.
    defaults: Vec<Option<Py<PyAny>>>,
    positional_only: usize,
    positional: usize,
    varargs: bool,
    varkeywords: bool,
}

impl Parameters {
    pub fn of(function: &Bound<'_, PyAny>) -> PyResult<Parameters> {
        let code = function.getattr("__code__")?;
        let number = |name: &str| code.getattr(name)?.extract::<usize>();
        let positional = number("co_argcount")?;
        let positional_only = number("co_posonlyargcount")?;
        let named = positional + number("co_kwonlyargcount")?;
        let mut names: Vec<Py<PyString>> = code.getattr("co_varnames")?.extract()?;
        let flags = number("co_flags")? as u32;
        let [varargs, varkeywords] = [VARARGS, VARKEYWORDS].map(|flag| flags & flag != 0);
        names.truncate(named + usize::from(varargs) + usize::from(varkeywords));
        let mut defaults: Vec<_> = (0..named).map(|_| None).collect();
        let given = function.getattr("__defaults__")?.extract::<Option<Vec<Py<PyAny>>>>()?.unwrap_or_default();
        for (slot, default) in defaults[..positional].iter_mut().rev().zip(given.into_iter().rev()) {
            *slot = Some(default);
        }
        if let Ok(given) = function.getattr("__kwdefaults__")?.cast::<PyDict>() {
            for index in positional..named {
                defaults[index] = given.get_item(&names[index])?.map(Bound::unbind);
            }
        }
        Ok(Parameters {
            function: function.clone().unbind(),
            names,
            defaults,
            positional_only,
            positional,
            varargs,
            varkeywords,
        })
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)?;
        self.defaults.iter().try_for_each(|default| visit.call(default))
    }

    /// Whether this many positional arguments are exactly the parameters.
    #[inline]
    pub fn are_exactly(&self, count: usize) -> bool {
        count == self.positional && count == self.names.len()
    }

    pub fn bind<'py>(
        &self,
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        keywords: Keywords<'_, 'py>,
    ) -> PyResult<Arguments<'py>> {
        let count = args.len();
        let varargs = self.varargs;
        let extra = self.varkeywords.then(|| PyDict::new(py));
        if count > self.positional && !varargs {
            let most = self.positional;
            let plural = if self.positional == 1 { "" } else { "s" };
            let verb = if count == 1 { "was" } else { "were" };
            return Err(self.mistake(py, format!("takes {most} positional argument{plural} but {count} {verb} given")));
        }
        let mut slots: SmallVec<[_; 12]> = args.iter().take(self.positional).cloned().map(Some).collect();
        slots.resize(self.defaults.len(), None);
        for (name, value) in keywords {
            let mut places = self.positional_only..self.defaults.len();
            let place = places.clone().find(|&index| name.is(&self.names[index]));
            let Some(index) = place.or_else(|| places.find(|&index| name.eq(&self.names[index]).unwrap_or(false)))
            else {
                if let Some(extra) = &extra {
                    extra.set_item(name, value)?;
                    continue;
                }
                return Err(self.mistake(py, format!("got an unexpected keyword argument '{name}'")));
            };
            if slots[index].replace(value).is_some() {
                return Err(self.mistake(py, format!("got multiple values for argument '{name}'")));
            }
        }
        let mut bound = Arguments::new();
        for ((slot, default), name) in slots.into_iter().zip(&self.defaults).zip(&self.names) {
            let value = slot.or_else(|| default.as_ref().map(|default| default.bind(py).clone()));
            bound.push(value.ok_or_else(|| self.mistake(py, format!("missing a required argument: '{name}'")))?);
        }
        if varargs {
            bound.push(PyTuple::new(py, &args[count.min(self.positional)..])?.into_any());
        }
        bound.extend(extra.map(Bound::into_any));
        Ok(bound)
    }

    #[cold]
    fn mistake(&self, py: Python<'_>, what: String) -> PyErr {
        match self.function.getattr(py, "__qualname__") {
            Ok(name) => PyTypeError::new_err(format!("{name}() {what}")),
            Err(error) => error,
        }
    }
}
