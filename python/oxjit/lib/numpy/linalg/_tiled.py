"""The product of large matrices on a GPU. Each block takes a tile of the result, and shares what it reads."""

from oxjit._frontend.primitives import allocate, apply, at, device, put
from oxjit._native import ThreadRegister
from oxjit.lib._shapes import product, tuple_of, unravelled

#: A block is this many threads on each side, and goes along the summed axis in steps of as many.
_SIDE = 16
#: Each thread keeps this many rows and columns of results in registers, so each read feeds several products.
_SHARE = 4
_TILE = _SIDE * _SHARE
#: This many blocks fill a large GPU. Each sums at least this many products, to be worth storing its own tile.
_BLOCKS_WANTED, _LEAST_DEPTH = 512, 256
_BLOCK, _X, _Y = ThreadRegister("blockIdx", 0), ThreadRegister("threadIdx", 0), ThreadRegister("threadIdx", 1)


def fills_tiles(a, b):
    return a.shape[-2] >= _TILE // 2 and b.shape[-1] >= _TILE // 2


def _padded(matrices, stack, row, column, dtype):
    is_inside = row < matrices.shape[-2] and column < matrices.shape[-1]
    return dtype(at(matrices, (*stack, row, column))) if is_inside else dtype(0)


def _plus_product(total, x, y):
    return apply("fma", x, y, total) if total.dtype.kind == "f" else apply("add", total, apply("mul", x, y))


def _plus_outer(totals, left, right, k):
    xs = tuple_of(_SHARE, lambda i: at(left, (_Y + i * _SIDE, k)))
    ys = tuple_of(_SHARE, lambda j: at(right, (k, _X + j * _SIDE)))
    return tuple_of(_SHARE**2, lambda n: _plus_product(totals[n], xs[n // _SHARE], ys[n % _SHARE]))


def tiled_product(a, b, out):
    """Stores the products of two stacks of matrices. With few tiles, blocks share the sums of each (split-K)."""
    dtype, depth = out.dtype, a.shape[-1]
    tiles = (*out.shape[:-2], -(-out.shape[-2] // _TILE), -(-out.shape[-1] // _TILE))
    splits = max(min(_BLOCKS_WANTED // max(product(tiles), 1), depth // _LEAST_DEPTH), 1)
    share = -(-depth // (splits * _SIDE)) * _SIDE
    partials = out[None] if splits == 1 else allocate((splits, *out.shape), dtype, False)

    def kernel():
        memory = device("shared", (2, _TILE, _SIDE), dtype)
        left, right = memory[0], memory[1].reshape(_SIDE, _TILE)
        tile, x, y = unravelled(_BLOCK, (splits, *tiles)), _X, _Y
        stack, row, column = tile[1:-2], tile[-2] * _TILE + y, tile[-1] * _TILE + x

        def load(start, step):
            put(left, (y + step, x), _padded(a, stack, row + step, start + x, dtype))
            put(right, (y, x + step), _padded(b, stack, start + y, column + step, dtype))

        def store(total, down, across):
            if row + down < out.shape[-2] and column + across < out.shape[-1]:
                put(partials, (*tile[:-2], row + down, column + across), total)

        totals = (dtype(0),) * _SHARE**2
        for start in range(tile[0] * share, min(tile[0] * share + share, depth), _SIDE):
            for step in range(0, _TILE, _SIDE):
                load(start, step)
            device("barrier")
            for k in range(_SIDE):
                totals = _plus_outer(totals, left, right, k)
            device("barrier")
        _store_all(store, totals)

    device("launch", splits * product(tiles), (_SIDE, _SIDE), kernel)
    if splits > 1:
        out[...] = partials.sum(0, dtype)


def _store_all(store, totals):
    tuple_of(len(totals), lambda n: store(totals[n], n // _SHARE * _SIDE, n % _SHARE * _SIDE))
