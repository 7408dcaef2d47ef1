import numpy as np
from table import Row

from samples import ALL, layouts, sample, unaligned, with_nan


def shaped(*shapes, dtypes=(float, float)):
    return [(sample(a, dtypes[0]), sample(b, dtypes[1], seed=1)) for a, b in shapes]


def in_place(a, b):
    a @= b
    return a


def squared_in_place(a):
    a @= a


VECTORS = shaped((37, 37), (0, 0), (3, 4))
WITH_A_VECTOR = shaped(((5, 19), 19), (19, (19, 5)), ((5, 0), 0), (0, (0, 5)), ((5, 4), 3), (3, (4, 5)))
MATRICES = shaped(((3, 4), (4, 2)), ((30, 41), (41, 17)), ((30, 0), (0, 40)), ((0, 30), (30, 40)), ((3, 4), (3, 4)))
STACKS = shaped(
    ((3, 1, 2, 4), (5, 4, 3)),
    ((3, 1, 9, 11), (2, 11, 13)),
    ((3, 2, 2, 4), (5, 4, 3)),
    ((2, 3, 4), 4),
    (4, (2, 4, 3)),
)
MIXED = shaped(((9, 8), (8, 7)), dtypes=("int32", "float32")) + shaped(((9, 8), 8), dtypes=("uint8", "complex64"))
DTYPES = [pair for dtype in ALL[:2] + ALL[4:5] + ALL[-4:] for pair in shaped(((9, 40), (40, 7)), dtypes=(dtype, dtype))]
SQUARES = layouts(sample((20, 20)))
LAYOUTS = [*zip(SQUARES, SQUARES[::-1], strict=True), (unaligned(SQUARES[0]), with_nan(SQUARES[0]))]
LAYOUTS += [pair for a in SQUARES[1:3] for pair in ((a, sample(20)), (sample(20), a))]
LAYOUTS += [(np.broadcast_to(sample(20), (20, 20)), np.broadcast_to(sample((20, 1)), (20, 20)))]

ROWS = [
    Row(
        lambda a, b: a @ b,
        VECTORS + WITH_A_VECTOR + MATRICES + STACKS + [(sample(3), 2.0)],
        covers=("operator.matmul",),
        rejects={"argument-types": 1},
    ),
    Row(lambda a, b: np.matmul(a, b), MIXED + DTYPES + LAYOUTS, rtol=2e-4),
    Row(lambda a, b: np.linalg.matmul(a, b) + 1, MATRICES),
    Row(lambda a: np.matmul(a, a, a), [sample((3, 3)), sample((20, 20))]),
    Row(
        in_place,
        shaped(((3, 4), (4, 4)), ((3, 4), (4, 1)), (4, (4, 4)), (4, 4)),
        covers=("operator.imatmul",),
        rejects={"argument-types": 1},
    ),
    Row(squared_in_place, [sample((3, 3)), sample((20, 20)), sample((4, 4), int)]),
    Row(lambda a, b: np.dot(a, b), VECTORS + WITH_A_VECTOR + MATRICES + STACKS + [(sample(3, "f"), 2.0), (2, 3)]),
    Row(lambda a, b: a.dot(b), MIXED, rtol=2e-4),
    Row(lambda a: np.dot(a, [1, 2, 3]), [sample(3)]),
    Row(lambda a, out: np.dot(a, a, out), shaped(((3, 3), (3, 3)), ((1, 1), (3, 3)))),
    Row(lambda a, b: np.vdot(a, b), VECTORS + shaped(((2, 3), (3, 2)), dtypes=(complex, complex)) + LAYOUTS[1:2]),
    Row(lambda a, b: np.inner(a, b), VECTORS + shaped(((2, 3, 4), (5, 4)), (4, (5, 4)), ((5, 4), 4), ((2, 3), (3, 2)))),
    Row(lambda a, b: np.outer(a, b), VECTORS + MIXED + [(2.0, sample(3))]),
]
