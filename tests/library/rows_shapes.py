import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from table import Row

from samples import layouts, sample

V, M, T = sample(6), sample((4, 6)), sample((2, 3, 4))
MATRICES = [*layouts(M), M[:, :3], M[::2], M[:1].T, M[:0]]


def marked(view):
    """The store shows in the argument only if this is a view of it."""
    before = view.copy()
    view[...] = -1
    return before


def with_each(firsts, *rests):
    return [(first, *rest) for first in firsts for rest in rests]


SLABS = [sample((4, 6, 4))[::2, :3], sample((2, 3, 8))[..., ::2], sample((2, 3, 8))[..., :4], T.T, T[::-1], T[:, :, :1]]
SHAPES = [(2, 3, 4), (6, 4, 1), (2, 12, 1), (1, -1, 2), (3, 2, -1), (4, 3, 2), (-1, 1, 1), (-1, -1, 2), (5, -1, 1)]
WRAPS = (2**62 + 6, 4, 1)

ROWS = [
    Row(lambda a, shape: marked(a.reshape(shape)), [(a, s) for a in [T, *SLABS] for s in [*SHAPES, WRAPS]]),
    Row(lambda a, n: marked(a.reshape(n, -1)), with_each([*MATRICES, V[::-1]], [2], [3], [0], [7])),
    Row(lambda a: (a.reshape(-1, 1) * 2, marked(a.reshape(1, len(a)))), [V, V[::2], M]),
    Row(lambda a: marked(np.reshape(a, (3, -1), "F")), MATRICES),
    Row(lambda a: marked(a.reshape([-1, 2], order="A")), MATRICES),
    Row(lambda a: (np.reshape(a, ()), np.reshape(a, 1)), [2.0, V[:1], V]),
    Row(lambda a: marked(a.ravel()), [*MATRICES, V, V[::2], sample(())]),
    Row(lambda a: (np.ravel(a, "F"), a.ravel("A"), a.ravel("K")), [*MATRICES, M.T[::2]]),
    Row(lambda a: a.ravel("K"), [T.transpose(1, 0, 2), T.transpose(2, 0, 1)[::-1]]),
    Row(lambda a: marked(a.flatten()), [*MATRICES, V]),
    Row(lambda a: marked(np.ascontiguousarray(a)), [*MATRICES, 3]),
    Row(lambda a: (np.asfortranarray(a, np.float32).strides, marked(np.asfortranarray(a))), layouts(M)),
    Row(lambda a, k: marked(np.expand_dims(a, k)), with_each([M], [0], [-1], [1], [3], [(0, 2)])),
    Row(lambda a, k: marked(np.squeeze(a, k)), with_each([sample((1, 3, 1))], [0], [-1], [1], [(0, 2)])),
    Row(lambda a: a.sum(1, keepdims=True).squeeze(), [M]),
    Row(lambda a: (np.atleast_1d(a), np.atleast_2d(a, 1), np.atleast_3d(a)), [1.5, V, M, T]),
    Row(
        lambda a: (a.transpose(), a.transpose(1, 0, 2), np.transpose(a, (2, 0, -2)), a.mT),
        [T, M],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, k: marked(a.transpose(k)), with_each([T], [(1, 2, 0)], [(0, -1, 1)], [(0, 0, 1)], [(0, 1, 3)])),
    Row(lambda a: np.matrix_transpose(a), [T, V], rejects={"argument-types": 1}),
    Row(
        lambda a, i, j: (np.swapaxes(a, i, j), np.moveaxis(a, i, j), np.rollaxis(a, i, j)),
        [(T, i, j) for i in range(-1, 4) for j in range(-3, 3)],
    ),
    Row(lambda a: (a.swapaxes(0, 1), np.moveaxis(a, (0, 1), (-1, 0)), np.rollaxis(a, 2), np.rollaxis(a, 0, 3)), [T]),
    Row(
        lambda a: (np.flip(a), np.flip(a, -1), np.flipud(a), marked(np.fliplr(a))),
        [M, T, M[:0], V],
        rejects={"axis-out-of-range": 1},
    ),
    Row(lambda a, k: (np.rot90(a), np.rot90(a, k), np.rot90(a, k, (2, 1))), [(T, k) for k in range(-1, 4)]),
    Row(
        lambda a, s: np.broadcast_to(a, s),
        with_each([V, 2], [(2, 6)], [(6, 2)], [(-1, 6)]) + [(M[:1], 6)],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, b: np.broadcast_arrays(a, b, 1), [(V, M), (V[:2], M)]),
    Row(lambda a, b: np.broadcast_shapes(a, b, 1), [((3, 1), 4), ((3, 2), 4), ((3, 1), -1)]),
    Row(lambda a, k: a.diagonal(k), with_each([M, M.T, T], [0], [2], [-1], [9], [-9])),
    Row(lambda a: np.diagonal(a, 1, 2, 0), [T]),
    Row(lambda a: (as_strided(a, (4, 3), (8, 8)), as_strided(a, (2, 2)), as_strided(a)), [V]),
    Row(
        lambda a, w: sliding_window_view(a, w),
        [(V, 3), (V, 7), (V, -1), (M, (2, 3)), (M, 2)],
        rejects={"argument-types": 1},
    ),
    Row(lambda a, k: sliding_window_view(a, 3, k).sum(-1), [(M, 0), (M, -1), (M, 2)]),
    Row(lambda a: marked(a.view(np.int64)), [M, M.T, V[::2], sample(()), sample(3, "i4"), sample(4, "i4"), 1j * M]),
    Row(lambda a: a.view("uint8"), [M, M.T, M[::2]]),
    Row(lambda x: (np.float32(x).view(np.int32), np.complex64(x).view(np.uint64)), [1.5]),
    Row(lambda a: np.isfortran(a), [*MATRICES, V]),
    Row(
        lambda a, n, k: marked(np.frombuffer(a, np.int32, n, k)),
        [(M, -1, 0), (M, 3, 5), (M, -1, 5), (V, 13, 0), (V, 0, 49)],
    ),
    Row(lambda a: np.frombuffer(a), [V, V[::2]]),
    Row(lambda a, n: np.may_share_memory(a[:3], a[n:][::-1]), [(V, 2), (V, 3), (V, 6), (M.T, 3)]),
    Row(lambda a: (a.flags.c_contiguous, a.flags.f_contiguous, a.flags.contiguous, a.flags["F"]), [*MATRICES, V[::2]]),
    Row(lambda a: (a.flags.writeable, np.diagonal(a).flags["WRITEABLE"]), [M]),
    Row(lambda a: int(a[1:, 2:].ctypes.data - a.ctypes.data), [M, M.T]),
    Row(lambda a: (a.tobytes(), a.tobytes("F")[3:9], a.tobytes()[-1], np.frombuffer(a.tobytes())), [M, M.T, V[::2]]),
    Row(lambda a, b: (a.tobytes() == b.tobytes(), len(a.tobytes())), [(V, V), (V, -V), (V, V[1:])]),
    Row(lambda b: np.frombuffer(b, np.int16), [b"abcd", bytearray(6), b"abc"]),
    Row(lambda a: a.nbytes, [M, sample(3, "i2"), np.float32(1)]),
]
