"""Random programs in which arrays outlive the place that made or held them.

Small arrays escape through callees, containers, gufuncs and `objmode`, and callbacks replace the fields and items that
variables still refer to. Arrays have four elements, so that a new one takes the memory of one that was freed too soon.
"""

import random
from functools import partial

import numpy as np
from fuzz_grammar import Grammar, forms
from fuzz_tree import Node, Program, namespace

HELPERS = """
import weakref

VECTOR = types.float64[::1]

@jitclass([("data", VECTOR)])
class Holder:
    def __init__(self, value):
        self.data = np.full(4, value)

@njit
def new_vector(value):
    return np.full(4, value)

FOUND = List([new_vector(0.0)])
HOLDER = Holder(0.0)
KEPT = []
CAPTURES = weakref.WeakValueDictionary()

def capture(size):
    array = np.zeros(size)
    CAPTURES[id(array)] = array
    return array

def reset():
    while len(FOUND):
        FOUND.pop()
    FOUND.append(new_vector(1.0))
    HOLDER.data = new_vector(2.0)
    KEPT.clear()
    for array in CAPTURES.values():
        array[:4] = 0

def replace_field(value):
    HOLDER.data = new_vector(value)
    KEPT.append(new_vector(-7.0))

def replace_item(value):
    FOUND[-1] = new_vector(value)
    KEPT.append(new_vector(-8.0))

@njit
def keep_in_global(array, depth):
    if depth:
        keep_in_global(array, depth - 1)
    else:
        FOUND.append(array)

@njit
def keep_in_field(array, depth):
    if depth:
        keep_in_field(array, depth - 1)
    else:
        HOLDER.data = array

@njit
def keep_in_python(array, depth):
    if depth:
        keep_in_python(array, depth - 1)
    else:
        with objmode():
            KEPT.append(array)

@njit
def store_in_python(array, depth):
    if depth:
        store_in_python(array, depth - 1)
    else:
        with objmode():
            array[1] += 10.0

@njit
def identity(array, depth):
    return identity(array, depth - 1) if depth else array

@guvectorize(["void(float64[::1], float64[::1])"], "(n)->(n)")
def keep_in_kernel(array, out):
    FOUND.append(array)
    out[0] = array[1]

@guvectorize(["void(float64[::1], float64[::1])"], "(n)->(n)")
def store_in_kernel(array, out):
    with objmode():
        out[:2] = array[:2] + 20.0

@njit
def check_live(before, most):
    with objmode():
        if live_buffers() - before > most:
            raise MemoryError("dead arrays are kept")

@njit
def count_live():
    with objmode(count="int64"):
        count = live_buffers()
    return count
"""
PARAMETERS = "a holder arrays n d".split()
STARTS = {"total": "total = 0.0", "x": "x = $new", "y": "y = $held", "local": "local = [$new]"}
# `x` is read and not returned, so that its array may be put on the stack.
RESULTS = {"total": "total", "x": "x[0] + 2 * x[1] + 4 * x[2]", "y": "y", "local": "local"}
TABLES = {
    "number": forms("1.5; float(d); float(i); float(i); total % 8; a[0]"),
    "new": forms("""
        np.full(4, $number); np.full(4, $number); np.zeros(4); np.array([$number, 1.0, 2.0, 3.0]); (a + $number)
        new_vector($number)
    """),
    "held": forms("$field; $field; $item; $item; $new"),
    "field": forms("holder.data; holder.data; HOLDER.data"),
    "item": forms("arrays[-1]; arrays[-1]; FOUND[-1]"),
    "array": forms("x; x; x; y; y; $new; $new; $held; local[-1]; x[:]; identity(x, d); (x if d else y)"),
    "variable": forms("x; y"),
    "keeper": forms("keep_in_global; keep_in_field; keep_in_python; store_in_python"),
    "callback": forms("""
        replace_field(4.0); replace_item(6.0); KEPT.append(x); $variable[2] += 1.0; store_in_kernel(a, $variable)
        keep_in_kernel(np.full(4, 2.5), np.zeros(4))
    """),
    "simple": [
        *forms("""
            $variable = $array; $variable = $array; x, y = y, x; $variable[d] += $number; total += $array[1]
            total += y.sum(); $keeper($array, d); $keeper($array, d); $keeper($new, d); arrays.append($array)
            arrays[-1] = $array; holder.data = $array; local.append($array); local[0] = $array
            keep_in_kernel($new, np.zeros(4)); store_in_kernel(a, x); total += CAPTURED[d]
        """),
        "with objmode():\n    $callback",
        "with objmode():\n    $callback\nx[1] += 1.0",
        "$keeper(x, d)\nx[1] += 1.0",
        "$keeper(x, d)\ntotal += x[1]",
        "y = $held\nwith objmode():\n    $callback\ntotal += y[0]",
        "y = $field\nwith objmode():\n    replace_field(3.0)\ntotal += y[0]",
        "y = $item\nwith objmode():\n    replace_item(3.0)\ntotal += y[0]",
        "y = $field\nwith objmode():\n    replace_field(3.0)\n$field = $array",
        "with objmode():\n    CAPTURED[d] += 1.0\ntotal += CAPTURED[d]",
        "if n < 0:\n    print(CAPTURED[0])",
    ],
    "statement": [
        *["$simple"] * 4,
        *["for i in range(n):\n$SIMPLE"] * 2,
        "if d:\n$SIMPLE",
        "try:\n$SIMPLE\n    total += a[n]\nexcept IndexError:\n$SIMPLE",
        "total += a[n]",
    ],
    # None of these can fuse into the next, so that each has memory of its own.
    "rebinding": forms("""
        big = np.cumsum(big[::-1]); big = np.cumsum(other_big); other_big = np.cumsum(big[::-1])
        big = np.cumsum(big - other_big)
    """),
}
#: A loop that rebinds two variables may hold four arrays for each, however many lines it has.
MAX_LIVE = 8
#: Elements. A loop keeps smaller buffers on purpose, to use them again.
LARGE = 1 << 17


def arguments(names, trial, is_compiled):
    """Names in capitals are globals, which are compared but not passed."""
    side = namespace(HELPERS, is_compiled)
    made = {"a": np.arange(4.0), "n": (3, 2, 5)[trial], "d": trial, "holder": side["HOLDER"], "arrays": side["FOUND"]}
    return {name: made[name] for name in names} | {name: side[name] for name in ("HOLDER", "FOUND", "KEPT")}


def rebinding_loop(grammar):
    steps = "".join(f"    {grammar.grow('rebinding').source()}\n" for _ in range(grammar.rng.randint(10, 13)))
    return Node(
        "statement",
        f"before = count_live()\nbig = np.arange({LARGE})\nother_big = big + d\nfor _ in range(2):\n{steps}"
        f"    check_live(before, {MAX_LIVE})\ntotal += (big[-1] ^ other_big[9]) & 255",
    )


def generate(seed):
    rng = random.Random(seed)
    grammar = Grammar(rng, TABLES, share=0.4)
    if rng.random() < 0.04:
        body = [rebinding_loop(grammar)]
        # Only the machine code frees arrays as it goes.
        interpreted = None
    else:
        body = [grammar.grow("statement") for _ in range(rng.choice([1, 2, 2]))]
        interpreted = rng.randrange(3)
    is_capturing = any("CAPTURED" in statement.source() for statement in body)
    captured = [Node("global", f"CAPTURED = capture({rng.choice([4, 200_000])})")] if is_capturing else []
    tree, names = grammar.function(body, STARTS, RESULTS, PARAMETERS, captured)
    return Program(tree, HELPERS, False, partial(arguments, names), trials=3, interpreted=interpreted)
