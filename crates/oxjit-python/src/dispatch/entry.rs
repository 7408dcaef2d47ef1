//! What a dispatcher does with arguments of some types: which code runs, and how they reach it.

use super::compiled::{Compiled, may_keep};
use super::generator::Generator;
use crate::gil::IS_FREE_THREADED;
use crate::marshal::conversion::{Conversion, is_reshaped};
use crate::marshal::flatten::Flattened;
use crate::marshal::layout::width;
use crate::marshal::lending::Loan;
use crate::marshal::objects::Objects;
use crate::marshal::words::Words;
use oxjit_front::{Group, Type};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit};

pub struct Entry {
    pub key: Box<[u64]>,
    pub compiled: Py<Compiled>,
    conversion: Option<Conversion>,
    /// For each parameter, whether a loan makes its words.
    reshaped: Vec<bool>,
    nogil: bool,
    lending: Lending,
    /// The objects whose addresses are in the key, so that no other can take their place.
    objects: Objects,
    /// Last, so that it is dropped after the fields that hold Python objects.
    _release: Release,
}

/// A call may hold the last reference to an entry that another thread has replaced. PyO3 does not know that such a
/// call is attached, and would keep the entry's objects, and so the function, until it next is.
struct Release;

impl Drop for Release {
    fn drop(&mut self) {
        Python::try_attach(|_| ());
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Lending {
    Nothing,
    /// Python lists and sets, which need native ones to stand for them.
    Lists,
    /// Arrays too, as the code may put them in a list that outlasts the call.
    Arrays,
}

impl Lending {
    fn for_calls_of(compiled: &Compiled) -> Lending {
        if compiled.is_generator || may_keep(&compiled.objects, &compiled.params, &compiled.result) {
            return Lending::Arrays;
        }
        let has_list = compiled.params.iter().any(Type::has_list);
        let is_simple = compiled.globals.is_empty() && !compiled.objects.has_cycles && !compiled.unlocks_loops();
        if has_list || !is_simple { Lending::Lists } else { Lending::Nothing }
    }
}

/// Without a GIL, only the code that can reach a shared container keeps other threads out, and it always does.
fn runs_detached(compiled: &Compiled, nogil: bool) -> bool {
    if !IS_FREE_THREADED {
        return nogil;
    }
    let objects = &compiled.objects;
    !compiled.shares_containers && (nogil || !(objects.has_cycles || objects.calls_python() || compiled.is_generator))
}

impl Entry {
    /// Whether a call touches nothing that another could, but the elements of arrays.
    pub fn is_self_contained(&self) -> bool {
        let compiled = self.compiled.get();
        let is_plain =
            |ty: &Type| !ty.contains(&|part| matches!(part, Type::List(_) | Type::Group(Group::Struct(..), _)));
        self.lending == Lending::Nothing && is_plain(&compiled.result)
    }

    /// `choose` is given the codes of the arguments' types. It gives the code, and whether that runs without the GIL.
    #[cold]
    pub fn new<'py>(
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        key: &[u64],
        choose: impl FnOnce(Bound<'py, PyTuple>) -> PyResult<(Py<Compiled>, bool)>,
    ) -> PyResult<Entry> {
        let mut objects = Objects::default();
        let actual = args.iter().map(|arg| objects.type_of(arg)).collect::<PyResult<Vec<_>>>()?;
        let (compiled, nogil) = choose(objects.encode_all(py, &actual)?)?;
        let conversion = Conversion::between(&actual, &compiled.get().params);
        let lending = Lending::for_calls_of(compiled.get());
        let reshaped =
            actual.iter().zip(&compiled.get().params).map(|(actual, own)| is_reshaped(actual, own)).collect();
        let nogil = runs_detached(compiled.get(), nogil);
        Ok(Entry { key: key.into(), compiled, conversion, reshaped, nogil, lending, objects, _release: Release })
    }

    /// Makes the arguments' words those of the code's parameters.
    #[inline(always)]
    pub fn convert(&self, flattened: &mut Flattened<'_>, dispatcher: &Bound<'_, PyAny>) -> PyResult<()> {
        if let Some(conversion) = &self.conversion {
            flattened.words = conversion.apply(&flattened.words, dispatcher)?;
        }
        Ok(())
    }

    /// # Safety
    /// The code must be for the host, and the arguments those of this entry, converted.
    #[inline(always)]
    pub unsafe fn call<'py>(
        &self,
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        flattened: &mut Flattened<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if self.lending != Lending::Nothing {
            // SAFETY: the caller vouches for the arguments.
            let outcome = unsafe { self.call_lending(py, args, flattened) };
            if self.compiled.get().objects.has_cycles {
                oxjit_runtime::collect_cycles();
            }
            // Attaching has PyO3 drop the Python objects that native ones let go of. Any sooner, their finalisers
            // could run while a list is half changed.
            Python::attach(|_| ());
            return outcome;
        }
        // SAFETY: as above.
        unsafe { self.compiled.get().call(py, &flattened.words, self.nogil) }
    }

    /// # Safety
    /// As for [`Entry::call`].
    #[inline(never)]
    unsafe fn call_lending<'py>(
        &self,
        py: Python<'py>,
        args: &[Bound<'py, PyAny>],
        flattened: &mut Flattened<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let compiled = self.compiled.get();
        crate::signals::ensure_unborrowed(|| compiled.may_disturb_containers())?;
        let mut loan = Loan::new(py, &compiled.objects);
        let mut start = 0;
        let counted = self.lending == Lending::Arrays;
        if !compiled.globals.is_empty() {
            loan.globals = Some(compiled.globals.mirrors());
            compiled.globals.note_call(&compiled.objects);
        }
        for ((param, arg), &is_reshaped) in compiled.params.iter().zip(args).zip(&self.reshaped) {
            let words = &mut flattened.words[start..][..width(param)];
            if is_reshaped {
                let mut own = Words::default();
                loan.write(param, arg, &mut own)?;
                words.copy_from_slice(&own);
            } else {
                // SAFETY: these are the parameter's words.
                unsafe { loan.adopt(param, words, counted, &flattened.mirrored) }?;
            }
            start += words.len();
        }
        // SAFETY: the entry is the one for these arguments' types, and they and the loan outlive the call.
        unsafe {
            if compiled.is_generator {
                let mut mirrors = std::mem::take(&mut loan.mirrors);
                if compiled.params.iter().any(Type::has_instance) {
                    mirrors.values.extend(args.iter().chain(&flattened.kept).map(|kept| kept.clone().unbind()));
                }
                return Generator::start(self.compiled.bind(py), &flattened.words, mirrors, self.nogil);
            }
            loan.finish(&compiled.result, compiled.run(py, &flattened.words, self.nogil), false)
        }
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.compiled)?;
        self.objects.traverse(visit)
    }
}
