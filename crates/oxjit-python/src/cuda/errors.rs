//! The exceptions for a device's errors.

use crate::dispatch::compiled::Compiled;
use crate::hooks::Hook;
use crate::marshal::failure;
use crate::marshal::objects::Objects;
use oxjit_compile::Failure;
use oxjit_cuda::Error;
use oxjit_ir::Exception;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Turns the device's errors into the exceptions of `oxjit.cuda`.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Error> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| Python::attach(|py| exception(py, error)))
    }
}

#[cold]
fn exception(py: Python<'_>, error: Error) -> PyErr {
    let (class, code) = match &error {
        Error::Fault(record) if let Some(failure) = oxjit_compile::explain_fault(record) => {
            return fault(py, record[0], *failure);
        }
        Error::NoGpu(_) | Error::DriverTooOld { .. } | Error::PtxTooNew { .. } | Error::MissingFunction(_) => {
            ("CudaSupportError", None)
        }
        Error::OutOfMemory { .. } | Error::OutOfHostMemory(_) => ("OutOfMemoryError", Some(2)),
        Error::Launch(_) => ("LaunchError", Some(1)),
        Error::Driver { code, .. } => ("CudaAPIError", Some(*code)),
        Error::UnknownSetting(_) | Error::WrongDevice { .. } | Error::OutOfRange { .. } | Error::NotTimed => {
            return PyValueError::new_err(error.to_string());
        }
        _ => ("CudaDriverError", None),
    };
    let made = Hook::CudaErrors.get(py).and_then(|errors| match code {
        Some(code) => errors.call_method1(class, (code, error.to_string())),
        None => errors.call_method1(class, (error.to_string(),)),
    });
    made.map_or_else(|error| error, PyErr::from_value)
}

/// What the kernel with this number raised. A class of the user's is known only while the kernel is alive.
fn fault(py: Python<'_>, number: u64, mut failure: Failure) -> PyErr {
    let kernels = Hook::KernelsByNumber.get(py);
    if let Ok(code) = kernels.and_then(|kernels| kernels.get_item(number))
        && let Ok(compiled) = code.cast::<Compiled>()
    {
        return compiled.get().exception(py, &failure);
    }
    if let Exception::Host(_) = failure.exception {
        failure.exception = Exception::Builtin("RuntimeError");
    }
    failure::exception(py, &Objects::default(), &failure)
}
