"""Random loop nests over arrays that share memory: as arguments, as views, and as views of another dtype.

The index `i` runs along the long axes, which have `size` elements, and `j` along the short ones, which have `r`.
"""

import random
from functools import cache, partial

import numpy as np
from fuzz_grammar import Grammar, forms
from fuzz_tree import Program

HELPERS = """
def put(target, at, value):
    target[at] = value

def add(target, at, value):
    target[at] += value
    return target[at - 1]
"""
PARAMETERS = "a b c m g z e src cell n r d u v size".split()
#: What the long axes have beyond `n`, so that most shifted indices stay in range.
MARGIN = 12
STARTS = {
    "own": "own = $dense",
    "w": "w = $matrix_view",
    "x": "x = $vector_view",
    "y": "y = $second_view",
    "bits": "bits = own.view($other_dtype)",
    "s": "s = src[0]",
    "t": "t = src[1]",
}
RESULTS = {name: name for name in ("s", "t", "own", "w", "x")}

PLACES = {
    "dense": forms("c; src.copy(); np.zeros_like(src); src + src"),
    "matrix_view": forms("m; m[::-1]; m[:, ::-1]; z.T; m.copy(); np.zeros((r, size), src.dtype); (m if u < v else g)"),
    "vector_view": forms("a; a[::-1]; a[1:]; a[d:]; m[u]; z[:, u]; own; own[::-1]; w[u]; (a if u < v else b)"),
    "second_view": forms("x; x[::-1]; x[1:]; x[d:]; m[v]; z[:, v]; w[v]; own[1:]; b; x.reshape(1, -1)[0]"),
    "row": forms("j; j; j; j; j; j - 1; r - 1 - j; u; u; v; v; 0; -1; u - r"),
    "at": forms("""
        i; i; i; i; i; i; i; i; i + 1; i - 1; i + d; i - d; i + 4; i - 8; -1 - i; n - i; i - size; (i + 1) % n
        i // 2; i + j; i + j; j; d; 0; k; k; k
    """),
    "vector": forms("a; a; b; x; x; y; y; own"),
    "matrix": forms("m; m; g; w"),
    "place": forms("""
        $vector[$at]; $vector[$at]; $vector[$at]; $matrix[$row, $at]; $matrix[$row, $at]; $matrix[$row][$at]
        z[$at, $row]
    """),
    "read": forms("$place; $place; $place; $place; src[$at]; src[$at]; e[$row, $at]; $vector[cell[$at]]; t"),
    "value": forms("""
        $read; $read; $read; ($read + 1); ($read + i); ($read * 2); ($read - $value); ($read + $read)
        ($read * src[$at]); max($read, $read); ($read if $condition else $read)
    """),
    "stored": ["$value"],
    "condition": forms("src[$at] > 0; src[$at] > 0; $read > $read; i % 2 == 0; (i + j) % 2 == 1; i > d; u == v; j > 0"),
    "long": forms("n; n; n; 1, n; 1, n; d, n; n - 1, -1, -1; 0, n, 2; 1, n, 2"),
    "short": forms("r; r; r; 1, r; 3; r - 1, -1, -1"),
}
#: Each comes back to a place, after a store to another that may turn out to be the same.
REVISITS = [
    "$place1 = $stored\n$place = $stored\nif $condition:\n    $place1 = $stored",
    "$place1 = $stored\n$place = $stored\n$place1 += $stored",
    "$place1 = $stored\n$place += $stored\ns += $place1",
]
TABLES = PLACES | {
    "slice": forms(
        "$vector[:n]; $vector[1 : n + 1]; $vector[d : n + d]; $vector[n:0:-1]; $matrix[$row, :n]; z[:n, $row]"
    ),
    "simple": [
        *forms("""
            $place = $stored; $place = $stored; $place = $stored; $place += $stored; $place -= $stored; $place = 3
            $place = i; t = $stored; s += $stored; put($vector, $at, $stored); t = add($vector, $at, $stored)
            $place1, $place2 = $place2, $place1
        """),
        *REVISITS,
    ],
    "statement": [
        *["$simple"] * 8,
        "if $condition:\n$SIMPLE",
        "if $condition:\n$SIMPLE\nelse:\n$SIMPLE",
        "for j in range($short):\n$STATEMENT",
        "for j in range($short):\n$SIMPLE",
        "t = $read\nfor j in range($short):\n$TERM\n$place = t",
    ],
    "term": forms("t += $stored; t += $stored; t -= $stored; t = max(t, $stored); $simple"),
    "along": [
        "for i in range($long):\n$STATEMENT",
        "for i in range($long):\n$SIMPLE",
        "t = $read\nfor i in range($long):\n$TERM\n$place = t",
    ],
    "nest": [
        *["for i in range($long):\n$STATEMENT"] * 5,
        *["for j in range($short):\n$ALONG"] * 2,
    ],
    "whole": [
        "$slice = $slice + $slice",
        ("$slice += $slice", "$slice += $slice.copy()"),
        ("$slice = $slice", "$slice = $slice.copy()"),
        "held = $slice + 1\n$slice = 3\n$slice += held",
    ],
}
#: Loops over these go along memory, as the vectoriser likes, and so depend most on its tests of overlap.
UNIT_STRIDES = {
    "at": forms("i; i; i; i; i; i; i; i; i; i; i; i; i + 1; i + d; i - 1; 0"),
    "row": forms("u; u; v; v; j; 0"),
    "long": forms("n; n; 1, n"),
    "read": forms("src[i]; src[i]; src[i]; src[i]; $place"),
    "place": forms("$vector[$at]; $matrix[$row, $at]; $matrix[$row, i]; m[u, i]; m[v, i]"),
    "condition": forms("src[i] > 0; src[i] < d; i > d"),
    "vector_view": forms("a; a[d:]; m[u]; own; w[u]"),
    "second_view": forms("x; x[d:]; m[v]; w[v]; b"),
    "matrix": forms("m; m; m; w"),
    "matrix_view": forms("m; m[::-1]; m.copy()"),
    "simple": TABLES["simple"] + REVISITS * 3,
    "nest": ["for i in range($long):\n$STATEMENT", "for i in range($long):\n$SIMPLE"],
}
# Only a float's lowest bits change, so that no NaN appears whose payload could be read.
BIT_FORMS = forms("""
    bits[$at] ^= 5; bits[$at] ^= i & 7; t = own[$at] + (int(bits[$at]) & 255); own[$at] = $stored
    own[$at] += int(bits[$at]) & 255; own[$at] = own[$at] * 2
""") + ["own[$at1] = $stored\nbits[$at1] ^= 5", "bits[$at1] ^= 3\nown[$at1] += own[$at]"]
WHOLE_BIT_FORMS = [
    "held = own + 1\nbits[:] = 0\nown += held",
    "held = bits & 3\nown[:] = 1\nbits ^= held",
    "own[:n] += bits[n:0:-1] & 1",
]
OTHER_DTYPES = {"f8": forms("np.int64; np.int64; np.int32"), "i8": forms("np.uint8; np.int16; np.int32; np.int64")}


def with_dtype_views(tables, dtype):
    simple = tables["simple"][:3] + BIT_FORMS * 3
    return tables | {"simple": simple, "whole": WHOLE_BIT_FORMS, "other_dtype": OTHER_DTYPES[dtype]}


@cache
def numbers(dtype):
    return np.random.default_rng(0).integers(-9, 10, 1 << 20).astype(dtype)


def arrays(seed, dtype, names, n, is_shared, rng):
    """Each layout depends on the seed alone, so that one compilation serves all trials."""
    size = n + MARGIN
    r = rng.choice([3, 4, 5, 9]) if n < 1000 else 3

    def fresh(count):
        return numbers(dtype)[rng.randrange(999) :][:count].copy()

    shared = fresh((r + 2) * size + 99) if is_shared else None

    def memory(count):
        if not is_shared:
            return fresh(count)
        return shared[rng.choice([0, 0, 0, 0, 1, 1, 2, 7, 8, 33, size]) :][:count]

    def vector(layout):
        step = layout.choice([1, 1, 1, 1, -1, 2])
        return memory(size * abs(step))[::step]

    def matrix(layout):
        order = layout.choice("CCCCFA")
        if order == "F":
            return memory(r * size).reshape(size, r).T
        return memory(r * size).reshape(r, size)[:: 1 if order == "C" else -1]

    u = rng.randrange(r)
    makers = {
        "a": vector,
        "b": vector,
        "c": lambda _: memory(size),
        "m": matrix,
        "g": matrix,
        "z": lambda layout: memory(r * size).reshape(size, r) if layout.random() < 0.7 else matrix(layout).T,
        "e": lambda _: np.broadcast_to(memory(size), (r, size)),
        "src": lambda _: fresh(size),
        "cell": lambda _: abs(numbers("i8")[:size]),
    }
    scalars = {"n": n, "r": r, "size": size, "d": rng.choice([0, 1, 1, 2, 3]), "u": u}
    scalars["v"] = rng.choice([u, u, u - r, rng.randrange(r)])
    return scalars | {name: makers[name](random.Random(f"{seed}{name}")) for name in names if name in makers}


def arguments(seed, dtype, names, trial, _):
    rng = random.Random(seed * 8 + trial)
    made = arrays(seed, dtype, names, rng.choice([(70,), (67, 72), (9, 19, 35)][trial]), trial > 0, rng)
    return {name: made[name] for name in names}


def generate(seed):
    rng = random.Random(seed)
    dtype = rng.choice(["f8", "i8"])
    tables = TABLES | UNIT_STRIDES if rng.random() < 0.5 else TABLES
    if rng.random() < 0.2:
        tables = with_dtype_views(tables, dtype)
    grammar = Grammar(rng, tables, share=0.4)
    body = [grammar.grow("whole" if rng.random() < 0.12 else "nest")]
    tree, names = grammar.function(body, STARTS, RESULTS, PARAMETERS)
    return Program(
        tree, HELPERS, False, partial(arguments, seed, dtype, names), trials=3, interpreted=rng.choice([0, 1, 1])
    )
