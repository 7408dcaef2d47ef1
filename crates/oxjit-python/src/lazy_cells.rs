//! Fills, during the import, the cells that PyO3 and the `numpy` crate would fill on first use.
//!
//! They let go of the GIL while half set, so a later first use could hang a forked child (see `kept`).
//! `tests/runtime/test_fork.py` fails if the build links a cell that the import leaves empty.

use crate::{dispatch, host, marshal, ufunc};
use numpy::npyffi::{PY_UFUNC_API, is_numpy_2};
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::{PySequence, PyTuple};

pub fn fill(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    // The classes that the module does not export.
    py.get_type::<dispatch::generator::Generator>();
    py.get_type::<host::callback::Callback>();
    py.get_type::<marshal::buffer::Buffer>();
    py.get_type::<marshal::type_codes::Described>();
    py.get_type::<ufunc::object::Tables>();
    py.get_type::<ufunc::typing::TypedKernel>();
    py.get_type::<PanicException>();
    py.get_type::<PySequence>();

    // The other cells are private, and only a use fills them.
    PyTuple::empty(py).try_iter()?.size_hint();
    py.import("numpy")?.getattr("True_")?.extract::<bool>()?;
    let _wrong_argument = module.call_method1("cache_folder", (0, 0));
    is_numpy_2(py);
    // SAFETY: it takes nothing, and only clears this thread's floating-point flags.
    unsafe { PY_UFUNC_API.PyUFunc_clearfperr(py) };
    Ok(())
}
