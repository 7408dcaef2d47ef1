import numpy as np
from numpy import linalg as la
from rows_products import shaped
from table import Row

from samples import sample


def einsum(subscripts, *inputs, dtype=float, **options):
    """A row for these subscripts. Each input gives the operands' shapes."""
    inputs = [tuple(sample(shape, dtype, seed) for seed, shape in enumerate(shapes)) for shapes in inputs]

    def summed(operands):
        return np.einsum(subscripts, *operands)

    return Row(summed, [(operands,) for operands in inputs], **options)


def through_diagonal(a):
    np.einsum("ii->i", a)[:] = 7


CUBE, SQUARE = sample((3, 4, 5)), sample((4, 4))
SPATIAL = shaped((3, 3), ((4, 3), 3), ((4, 1, 3), (2, 3)), (4, 3), ((4, 3), (2, 3)))
PLANAR = shaped((2, 3), (3, 2))
# Compiled code still takes these.
if np.lib.NumpyVersion(np.__version__) < "2.5.0":
    SPATIAL += PLANAR
CHAINS = [((2, 9), (9, 3), (3, 8)), ((9, 2), (2, 8), (8, 3)), ((2, 3), (4, 3), (3, 2)), (3, (3, 4), (4, 2), 2)]

ROWS = [
    Row(lambda a, b: np.tensordot(a, b), shaped(((3, 4, 5), (4, 5, 6)), ((3, 4, 5), (5, 4, 6)), ((2, 3), (2, 3)))),
    Row(lambda a: (np.tensordot(a, a.T, 1), np.tensordot(a, a[0, 0], axes=0)), [CUBE]),
    Row(lambda a, b: np.tensordot(a, b, axes=([1, 0], [0, 1])), shaped(((3, 4, 5), (4, 3, 2)), dtypes=(int, "f"))),
    Row(lambda a: la.tensordot(a, a, axes=(1, -2)), [CUBE]),
    Row(lambda a, b: np.vecdot(a, b), shaped((3, 3), ((2, 3), 3), ((2, 3), 1), dtypes=(complex, float))),
    Row(lambda a: la.vecdot(a, a, axis=0), [CUBE]),
    Row(
        lambda a: np.trace(a),
        [SQUARE, sample((3, 5), "int8"), CUBE, sample((0, 3)), sample(3)],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, k: (a.trace(k, 2, 0), la.trace(a, offset=k), la.diagonal(a)), [(CUBE, k) for k in (1, -1, 9)]),
    Row(lambda a, b: np.kron(a, b), shaped((2, 3), ((2, 3), (4, 2)), (3, (2, 0)), ((2, 1, 2), (2, 3)))),
    Row(lambda a, b: np.kron(a, b), [(2.0, sample(3, "f")), (sample((2, 3), int).T, SQUARE[::2, ::-1])]),
    Row(lambda a, b: np.cross(a, b), SPATIAL + shaped((3, 3), dtypes=("int8", "f")) + [((1, 2, 3), (4.0, 5.0, 7.0))]),
    Row(lambda a, b: (np.cross(a, b, axis=0), np.cross(a, b.T, 0)), shaped(((3, 4), (3, 4)))),
    Row(lambda a, b: la.cross(a, b), SPATIAL[:1] + PLANAR[:1]),
    Row(lambda a, n: la.matrix_power(a, n), [(SQUARE, n) for n in (0, 1, 2, 5, 12, -1, -3)], rtol=1e-9),
    Row(
        lambda a, n: la.matrix_power(a, n),
        [(sample((2, 7, 7)), 3), (sample((2, 3)), 1), (np.array([[1, 1], [1, 0]]), 90)],
    ),
    Row(lambda a: la.matrix_power(a, -2), [np.array([[1, 2], [3, 5]])]),
    Row(lambda arrays: la.multi_dot(arrays), [(tuple(map(sample, shapes)),) for shapes in CHAINS]),
    Row(lambda a: la.multi_dot([a[0], a.T, a, a]), [SQUARE]),
    Row(lambda a, n: la.multi_dot([a + k for k in range(n)]), [(SQUARE, 1), (SQUARE, 4)]),
    einsum("ij,jk->ik", [(2, 3), (3, 4)], [(9, 20), (20, 8)], [(2, 1), (3, 4)], [(2, 3), (4, 4)], [(2, 0), (0, 4)]),
    einsum("bji,kbj->kib", [(2, 8, 7), (9, 2, 8)], dtype=complex),
    einsum("...ij,...j", [(5, 1, 2, 3), (4, 3)]),
    einsum("ij,ij->i", [(3, 40), (3, 40)], dtype="int8"),
    einsum("i,i", [(5,), (5,)], dtype=bool),
    einsum("i, j", [(2,), (3,)]),
    einsum("ji", [(2, 3)]),
    einsum("ii", [(3, 3)], [(3, 1)]),
    einsum("iji->ji", [(3, 2, 3)]),
    einsum("i...->...", [(3, 2, 4)]),
    einsum(",i->i", [(), (3,)]),
    einsum("i,ij,j", [(2,), (2, 3), (3,)]),
    Row(lambda a: np.einsum("ij,jk,kl,l->i", a, a.T, a, a[0], optimize=True), [sample((5, 6))]),
    *(
        einsum(subscripts, [(2, 2)], raises=True, rejects={"argument-types": 1})
        for subscripts in ("i", "ij,j", "ij->k", "ij->ii", "i1", "...->")
    ),
    Row(through_diagonal, [SQUARE]),
    Row(lambda a, out: np.einsum("ij->j", a, out=out, dtype=float), [(sample((3, 2), "int8"), np.zeros(2))]),
]
