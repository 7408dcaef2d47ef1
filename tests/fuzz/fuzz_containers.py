"""Random programs of lists, sets and dicts that are nested, passed twice, returned, and shared by Python's threads."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from fuzz_grammar import Grammar, forms
from fuzz_tree import Program, namespace

HELPERS = """
@jitclass
class Shelf:
    count: int
    seen: set[int]
    queue: list[int]

    def __init__(self):
        self.count = 0
        self.seen = {1}
        self.queue = List([2])

@njit
def push(items, value, depth):
    if depth:
        push(items, value, depth - 1)
    else:
        items.append(value)

@njit
def marking(seen, n):
    for number in range(n):
        seen.add(number * 2)
        yield number

@njit
def linger(state):
    for _ in range(30_000):
        state = (state * 48271 + 1) % 2147483647
    return state
"""
PARAMETERS = "xs ys nested seen marks groups queue backlog table shelf counts n d".split()
STARTS = {
    "total": "total = 0",
    "made": "made = $new_list",
    "found": "found = $new_set",
    "index": "index = {0: [d], 1: [n]}",
}
TABLES = {
    "new_list": forms("[d, n]; xs; xs[:]; nested[0]; [number * 2 for number in xs]; (xs if d else ys)"),
    "new_set": forms("{d}; seen; seen.copy(); groups[0]; seen | marks; set(xs)"),
    "list": forms("xs; xs; ys; ys; made; nested[0]; nested[-1]; index[d % 2]; $typed"),
    "typed": forms("queue; queue; backlog; shelf.queue"),
    "set": forms("seen; seen; marks; marks; found; groups[0]; groups[-1]; shelf.seen"),
    "number": forms("""
        i; i; d; n; 5; total % 7; len($list); $list[0]; $list[-1]; len($set); sum($set); table.get(d, 0)
        int(d in $set); shelf.count; item
    """),
    "simple": forms("""
        $list.append($number); $list.append($number); $list[0] = $number; $list[-1] += $number; total += $list.pop()
        $list.insert(0, $number); $list.reverse(); $list.extend([d, n]); push($list, $number, d & 1)
        $set.add($number); $set.add($number); $set.discard($number); $set.update($set); total += sum(marking($set, d))
        table[$number] = $number; total += table.pop($number, 1); table[d] = table.get(d, 0) + $number
        nested.append($new_list); nested[0] = $new_list; nested.reverse(); groups.append($new_set); groups.reverse()
        index[d % 2] = [$number]; shelf.count += $number; total += $number
    """),
    "statement": [
        *["$simple"] * 6,
        "for i in range(n):\n$SIMPLE",
        "for item in $list[:3]:\n$SIMPLE",
        "if $number > d:\n$SIMPLE",
        "try:\n$SIMPLE\nexcept IndexError:\n    total -= 1",
        "if d == 2:\n    raise KeyError",
    ],
}
# A call holds the GIL, so that no thread sees another's call half done.
SHARED_TABLES = TABLES | {
    "list": ["$typed"],
    "number": forms(
        "i; d; total % 7; len($list); $list[-1] % 99; table.get(d, 0) % 99; shelf.count % 99; counts[0] % 9"
    ),
    "simple": forms("""
        $list.append($number); $list[0] += $number; table[$number] = $number; table[d] = table.get(d, 0) + $number
        shelf.count += $number; counts[d] += $number; total += $number; total += table.pop($number, 1)
    """),
    "statement": [
        "$simple",
        "for i in range(n):\n$SIMPLE",
        "total += $number\n$pause\n$simple",
        "total += $cell1\n$pause\n$cell1 = total % 99 + 1",
    ],
    "cell": forms("counts[0]; queue[0]; table[0]; shelf.count"),
    "pause": [
        ("if linger(total) < 0:\n    print(total)", "pass"),
        ("if linger(total) < 0:\n    total = 0", "pass"),
        ("if linger(total) < 0:\n    raise ValueError(str(total))", "pass"),
    ],
}
THREADS = 3
CALLS = 9


def arguments(names, trial, is_compiled):
    """After the first trial, several arguments are one object."""
    side = namespace(HELPERS, is_compiled)
    made = {"xs": [3, 1, 4], "seen": {2, 7}, "counts": np.arange(4), "n": (3, 9, 2)[trial], "d": trial}
    if {"queue", "backlog"} & {*names}:
        made["queue"] = side["List"]([5, 9, 2])
        made["backlog"] = made["queue"] if trial else side["List"]([6, 5])
    if "table" in names:
        made["table"] = side["Dict"]({0: 1, 2: 3})
    if "shelf" in names:
        made["shelf"] = side["Shelf"]()
    made["ys"] = made["xs"] if trial else [1, 5]
    made["marks"] = made["seen"] if trial else {1}
    made["nested"] = [[[8], [2, 6]], [made["xs"], [7]], [[4]] * 2][trial]
    made["groups"] = [[{8}, {2, 6}], [made["seen"], {7}], [{4}] * 2][trial]
    return {name: made[name] for name in names}


def generate(seed):
    rng = random.Random(seed)
    grammar = Grammar(rng, TABLES, share=0.4)
    body = [grammar.grow("statement") for _ in range(rng.choice([1, 2, 2]))]
    returned = ["total", "made", "found", "index", *rng.sample(["xs", "nested", "seen", "groups", "queue", "table"], 3)]
    tree, names = grammar.function(body, STARTS, {name: name for name in returned}, PARAMETERS)
    return Program(tree, HELPERS, False, partial(arguments, names), trials=3, interpreted=rng.randrange(3), marks=True)


def call_from_threads(function, args):
    """The calls are all alike, so each order of them gives the same results, and leaves the same containers."""
    with ThreadPoolExecutor(THREADS) as pool:
        return sorted(pool.map(lambda _: function(*args), range(CALLS)))


def generate_shared(seed):
    rng = random.Random(seed)
    grammar = Grammar(rng, SHARED_TABLES, share=0.7)
    body = [grammar.grow("statement") for _ in range(2)]
    tree, names = grammar.function(body, STARTS, {"total": "total"}, PARAMETERS)
    return Program(tree, HELPERS, False, partial(arguments, names), trials=2, call=call_from_threads)
