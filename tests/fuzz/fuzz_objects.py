"""Random programs over instances of classes, some of which never leave the function, and so are never made.

Variables share objects, and loops change their members through one name while reading them through another.
"""

import random
from functools import partial

from fuzz_grammar import Grammar, forms
from fuzz_tree import Program, namespace

HELPERS = """
@jitclass([("x", types.float64), ("y", types.float64)])
class Point:
    def __init__(self, x, y):
        self.x = x
        self.y = y

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)

    def shift(self, by):
        if by > 1:
            self.x += by
        self.y -= 1.0

POINT = Point.class_type.instance_type if hasattr(Point, "class_type") else types.none

@jitclass([("at", POINT), ("goal", types.optional(POINT)), ("data", types.float64[::1])])
class Body:
    def __init__(self, at, size):
        self.at = at
        self.goal = None
        self.data = np.ones(size)

@njit
def renew(body, depth):
    if depth:
        renew(body, depth - 1)
    else:
        body.data = body.data + 1.0
        body.at = Point(body.at.y, 3.0)
"""
PARAMETERS = "given points n d".split()
STARTS = {
    "total": "total = 0.0",
    "p": "p = Point(1.0, 2.0)",
    "q": "q = $first",
    "own": "own = Body($first, 4)",
    "maybe": "maybe = None if d == 1 else Point(7.0, 8.0)",
}
RESULTS = {"total": "total", "p": "p.x + 3 * p.y", "q": "q.x + 3 * q.y", "own": "own.at.x + own.data.sum()"}
TABLES = {
    "first": forms("Point(5.0, float(n)); Point(5.0, float(n)); p; given.at"),
    "body": forms("own; own; given"),
    "variable": forms("p; q"),
    "held": forms("p; p; q; q; $body.at; points[d]"),
    "point": forms("$held; Point($number, 4.0); ($held + $held); ($held + Point(1.0, 1.0)); (p if d else q)"),
    "number": forms("1.5; float(i); $held.x; $held.y; $body.data[d]; $body.data[i]"),
    "simple": [
        *forms("""
            $variable = $point; $variable = $point; p, q = q, p; $held.x = $number; $held.shift($number)
            total += $number; total += $number; $body.at = $point; $body.goal = $point; $body.goal = None
            $body.data[i] += $number; $body.data = np.full(4, $number); renew($body, d); total += float(p is q)
            points.append($point); points[0] = $point; maybe = $point
        """),
        "if maybe is not None:\n    total += maybe.x",
        "goal = $body.goal\nif goal is not None:\n    total += goal.y",
        "old = $body1.data\n$body1.data = old * 2.0\ntotal += old[0]",
        "old = $body1.at\n$body1.at = Point(9.0, 9.0)\ntotal += old.x",
        "for item in points:\n    q = item",
    ],
    "statement": [
        *["$simple"] * 4,
        *["for i in range(n):\n$STATEMENT"] * 3,
        "if $number > 2:\n$STATEMENT",
        "if d:\n$SIMPLE\nelse:\n$SIMPLE",
        "for i in range(n):\n$SIMPLE\n    if i == d:\n        break\n$SIMPLE",
        "for i in range(n):\n    if i == d:\n        continue\n$SIMPLE",
        "try:\n$SIMPLE\n    total += own.data[n]\nexcept IndexError:\n$SIMPLE",
    ],
}


def arguments(names, trial, is_compiled):
    side = namespace(HELPERS, is_compiled)
    point = side["Point"]
    given = side["Body"](point(0.5, 0.25), 4)
    points = side["List"]([point(2.0, 3.0), given.at, point(4.0, 5.0)])
    made = {"given": given, "points": points, "n": (3, 2, 5)[trial], "d": trial}
    return {name: made[name] for name in names}


def generate(seed):
    rng = random.Random(seed)
    grammar = Grammar(rng, TABLES, share=0.35)
    body = [grammar.grow("statement") for _ in range(rng.choice([1, 2, 3]))]
    tree, names = grammar.function(body, STARTS, RESULTS, PARAMETERS)
    return Program(tree, HELPERS, False, partial(arguments, names), trials=3, interpreted=rng.randrange(3))
