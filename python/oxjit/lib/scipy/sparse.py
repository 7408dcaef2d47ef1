"""CSR and CSC matrices. Compiled code has their three arrays in place, and cannot change where their entries are."""

from typing import Any

import numpy as np
import scipy.sparse

from oxjit._frontend.primitives import constant, refuse
from oxjit._frontend.structs import Struct
from oxjit.errors import TypingError
from oxjit.lib._arguments import kind_of, promoted
from oxjit.lib._register import implements


def _format(cls: Any) -> str:
    return "csr" if issubclass(cls, (scipy.sparse.csr_array, scipy.sparse.csr_matrix)) else "csc"


def _is_matrix(cls: type) -> bool:
    return issubclass(cls, scipy.sparse.spmatrix)


def _transposed(cls: type) -> Any:
    other = "csc" if _format(cls) == "csr" else "csr"
    return getattr(scipy.sparse, f"{other}_{'matrix' if _is_matrix(cls) else 'array'}")


class Compressed(
    Struct,
    stands_for=(scipy.sparse.csr_array, scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.csc_matrix),
):
    _noun = "a sparse matrix"

    data: Any
    indices: Any
    indptr: Any
    shape: Any
    _class: Any

    ndim = 2

    @classmethod
    def _from_python(cls, value: Any) -> tuple[Any, ...]:
        if len(value.shape) != 2:
            raise TypingError("a sparse array must have two dimensions", code="unsupported-argument", help="reshape it")
        return value.data, value.indices, value.indptr, tuple(map(int, value.shape)), type(value)

    @classmethod
    def _to_python(cls, *fields: Any) -> Any:
        return fields[4](fields[:3], shape=fields[3])

    @classmethod
    def _class_in_python(cls, typ: Any) -> type:
        python_class: type = typ.members["_class"].value
        return python_class

    @property
    def format(self):
        return constant(_format, self._class)

    @property
    def dtype(self):
        return self.data.dtype

    @property
    def nnz(self):
        return int(self.indptr[-1])

    @property
    def T(self):
        return Compressed(self.data, self.indices, self.indptr, self.shape[::-1], constant(_transposed, self._class))

    def transpose(self):
        return self.T

    def _entries(self):
        """The row, the column and the value of each."""
        for line in range(len(self.indptr) - 1):
            for entry in range(self.indptr[line], self.indptr[line + 1]):
                place = (line, int(self.indices[entry]))
                yield *(place if self.format == "csr" else place[::-1]), self.data[entry]

    def _with(self, data):
        return Compressed(data, self.indices.copy(), self.indptr.copy(), self.shape, self._class)

    def copy(self):
        return self._with(self.data.copy())

    def toarray(self):
        out = np.zeros(self.shape, self.dtype)
        for row, column, value in self._entries():
            out[row, column] += value
        return out

    def diagonal(self):
        out = np.zeros(min(self.shape), self.dtype)
        for row, column, value in self._entries():
            if row == column:
                out[row] += value
        return out

    def sum(self, axis=None):
        if axis is None:
            return self.data[: self.nnz].sum()
        if constant(_is_matrix, self._class):
            refuse("the sums of a sparse `_matrix` are an `np.matrix`, which compiled code lacks", "pass an `_array`")
        if not -2 <= axis < 2:
            raise ValueError(f"axis {axis} is out of bounds for a matrix")
        out = np.zeros(self.shape[1 - axis % 2], self.data.sum().dtype)
        for row, column, value in self._entries():
            out[row if axis % 2 else column] += value
        return out

    def __getitem__(self, index):
        if kind_of(index) != "tuple" or len(index) != 2 or "other" in (kind_of(index[0]), kind_of(index[1])):
            refuse("compiled code reads one element of a sparse matrix at a time", "loop over `indptr` and `indices`")
        if not all(-extent <= place < extent for place, extent in zip(index, self.shape, strict=True)):
            raise IndexError(f"index {index} is out of range for a matrix of shape {self.shape}")
        place = index[0] % self.shape[0], index[1] % self.shape[1]
        line, wanted = place if self.format == "csr" else place[::-1]
        start, stop = self.indptr[line], self.indptr[line + 1]
        return self.dtype(np.where(self.indices[start:stop] == wanted, self.data[start:stop], 0).sum())

    def __matmul__(self, x):
        if kind_of(x) != "array" or x.ndim not in (1, 2):
            refuse("compiled code multiplies a sparse matrix by a dense vector or matrix", "multiply them in Python", x)
        if len(x) != self.shape[1]:
            raise ValueError(f"dimension mismatch: {self.shape} times {x.shape}")
        out = np.zeros((self.shape[0], *x.shape[1:]), promoted(self.data, x))
        if x.ndim == 1 and self.format == "csr":
            for row in range(len(out)):
                total = out.dtype(0)
                for entry in range(np.uint64(self.indptr[row]), np.uint64(self.indptr[row + 1])):
                    total += self.data[entry] * x[np.uint64(self.indices[entry])]
                out[row] = total
        else:
            for row, column, value in self._entries():
                if x.ndim == 1:
                    out[row] += value * x[column]
                else:
                    for k in range(x.shape[1]):
                        out[row, k] += value * x[column, k]
        return out

    def __rmatmul__(self, x):
        return (self.T @ x.T).T

    def dot(self, x):
        return self @ x

    def __mul__(self, other):
        if kind_of(other) == "scalar":
            return self._with(self.data * other)
        return self @ other if constant(_is_matrix, self._class) else NotImplemented

    def __rmul__(self, other):
        if kind_of(other) == "scalar":
            return self * other
        return other @ self if constant(_is_matrix, self._class) else NotImplemented

    def __truediv__(self, other):
        return self._with(self.data / other) if kind_of(other) == "scalar" else NotImplemented

    def __neg__(self):
        return self._with(-self.data)

    def _scale(self, factor):
        if kind_of(factor) != "scalar":
            return NotImplemented
        self.data[:] *= factor
        return self

    def __imul__(self, factor):
        return self._scale(factor)

    def __itruediv__(self, divisor):
        return self._scale(1 / divisor)


@implements(scipy.sparse.issparse)
def is_sparse(x):
    return isinstance(x, Compressed)
