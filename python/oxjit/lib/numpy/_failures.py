"""How a matrix routine can fail: the `Failure` of `oxjit-linalg`."""

from numpy.linalg import LinAlgError

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import constant

OUT_OF_MEMORY, NOT_FINITE, SINGULAR, NOT_POSITIVE_DEFINITE, NO_CONVERGENCE, COMPLEX_EIGENVALUES, PANIC = range(1, 8)


def _exception(failure: int) -> tuple[type[Exception], str]:
    return {
        OUT_OF_MEMORY: (MemoryError, "there is not enough memory for a matrix routine to work in"),
        NOT_FINITE: (LinAlgError, "Array must not contain infs or NaNs"),
        SINGULAR: (LinAlgError, "Singular matrix"),
        NOT_POSITIVE_DEFINITE: (LinAlgError, "Matrix is not positive definite"),
        NO_CONVERGENCE: (LinAlgError, "The decomposition did not converge"),
        COMPLEX_EIGENVALUES: (ValueError, "real input has a complex result: pass it as `x.astype(np.complex128)`"),
        PANIC: (RuntimeError, "a matrix routine failed, which is a bug in oxjit"),
    }[failure]


def checked(status, failures):
    """Raises if the status is one of `failures`, or one that any routine can end in. Otherwise gives it back."""
    if status != 0:
        for failure in literal_unroll((*failures, OUT_OF_MEMORY, PANIC)):
            if status == failure:
                kind, message = constant(_exception, failure)
                raise kind(message)
    return status
