"""Random loop nests of the kinds that are tiled, run in step or jumped through, and near misses of each.

The arguments' shapes may disagree, and their memory may overlap. There are more rows than one tile has.
"""

import random
from functools import partial

import numpy as np
from fuzz_grammar import Grammar, forms
from fuzz_tree import Program

PARAMETERS = "a b tall other flat beside image n".split()
STARTS = {
    "c": "c = np.zeros((a.shape[0], b.shape[1]))",
    "y": "y = tall.copy()",
    "out": "out = np.zeros_like(image)",
    "state": "state = n * 7919 + 12345",
    "copy": "copy = flat.copy()",
    "total": "total = 0.0",
}
RESULTS = {name: name for name in STARTS}
DIVIDED = ("6.0 / $element", "6.0 / float($element)")
TABLES = {
    "statement": forms(
        "$sweep; $sweep; $sweep; $product; $product; $pixels; $recurrence; $paths; $transposition; $lanes; $lanes"
    )
    + forms("$searches; $searches"),
    # A variable that is read after a loop which may be empty.
    "tries": forms("n; n - 3; n - 4; 3; len(a); i; n - i"),
    "attempt": [
        "if flat[i + k] > 6:\n    break",
        "found = flat[i] + k\nif found > 7:\n    break",
        "if flat[i + k] > 4:\n    found = float(k)",
        "found += beside[k]",
        "while beside[i] > k + 2:\n    beside[i] -= 1.0",
    ],
    "search": ["for k in range($tries):\n$ATTEMPT"],
    "searched": ["$search\ncopy[i] = found + k", "$search\ncopy[i] = k\n$search\ntotal += found"],
    "sifting": forms("at > 0 and copy[at - 1] > item; at >= 1 and copy[at - 1] > item; at != 0 and item < 8; at > 2"),
    "searches": [
        "for i in range(6):\n    item, at = flat[i + n], i\n    while $sifting:\n        copy[at] = copy[at - 1]\n"
        "        at -= 1\n    copy[at] = item",
        "at = 0\nwhile at < 5 and flat[at + n] > 2:\n    total += flat[at]\n    at += 2\ntotal += at",
        "k, found = -1, 0.5\nfor i in range(n * 9):\n$SEARCHED",
    ],
    # Sweeps: `j` is the step, and `i` the row.
    "swept": forms("y; y; y; tall; other"),
    "step": forms("j; j; j; j - 1; j - 1; j - 1; j - 2; j + 1; 0; -1"),
    "row": forms("i; i; i; i; i; i; i; i - 1; -i; i // 2; 0"),
    "rows": forms(":; :; :; :; :; :; 1:; :-1; ::-1; :1"),
    "steps": forms("range(1, tall.shape[1]); range(1, tall.shape[1]); range(tall.shape[1] - 1, 0, -1); range(n)"),
    "element": forms("$swept[$row, $step]"),
    "term": [*forms("$element; $element; 0.5 * $element; j; a[0, j]"), DIVIDED],
    "column": forms("$swept[$rows, $step]; $swept[:, $step]; $swept[:, $step]"),
    "in_row": forms("$swept[i, j] = $term + $term; $swept[$row, $step] -= $term"),
    "in_step": [
        *forms("$swept[:, j] = 0.5 * $column + $column; $column -= $column * 0.25; $swept[:, j] += a[0, j]"),
        "ratio = $column + 1.0\n$swept[:, j] -= ratio\n$swept[:, j] += ratio * $column",
        "for i in range(len($swept)):\n$IN_ROW",
        "for i in range(len($swept)):\n$IN_ROW",
    ],
    "sweep": ["for j in $steps:\n$IN_STEP"],
    # Products: `i` is the row, `j` the column, and `k` is summed over.
    "sums": forms("c; c; c; a; b"),
    "place": forms("i, j; i, j; i, j; i, j; i - 1, j; j, i; 0, j; i, 0; i, j - 1"),
    "left": forms("a[i, k]; a[i, k]; a[i, k - 1]; a[k, i]; c[i, k]; i"),
    "right": forms("b[k, j]; b[k, j]; b[k, j]; b[k - 1, j]; b[k, j + 1]"),
    "summed": [
        *forms("$sums[$place] += $left * $right; $sums1[$place2] = max($sums1[$place2], $left - $right)"),
        "if $left > 3:\n    $sums[$place] += $right",
        ("c[i, j] += $left / $right", "c[i, j] += float($left) / float($right)"),
    ],
    "depth": forms("a.shape[1]; a.shape[1]; len(b); n; j"),
    "cell": [
        "for k in range($depth):\n$SUMMED",
        "part = 0.0\nfor k in range($depth):\n    part += $left * $right\n$sums[$place] = part",
    ],
    "line": ["for j in range(b.shape[1]):\n$CELL"],
    "row_sum": ["for j in range(b.shape[1]):\n$SUMMED"],
    "product": ["for i in range(len(a)):\n$LINE", "for i in range(len(a)):\n$ROWS_ADDED"],
    "rows_added": ["for k in range(a.shape[1]):\n$ROW_SUM"],
    "picture": forms("out; out; image"),
    "across": forms("j; min(max(j + item - 1, 0), image.shape[1] - 1); j + item - 1; j - item"),
    "channel": forms("k; k; k; 0; k - 1; 2"),
    "pixel": [
        "$picture[i, j, $channel] = image[i, j - 1, $channel] ^ 5",
        "$picture[i, j, k] = 255 - image[i, j, $channel]",
        "total += float(image[i, j, $channel])",
        "part = 0.0\nfor item in range(n):\n    part += float(image[i, $across, $channel])\n"
        "$picture[i, j, $channel] = int(part) & 255",
    ],
    "channels": ["for k in range(image.shape[2]):\n$PIXEL"],
    "columns": ["for j in range(image.shape[1]):\n$CHANNELS"],
    "pixels": ["for i in range(len(image)):\n$COLUMNS"],
    "constant": forms("0x1021; 0xEDB88320; 5; 1 << 40"),
    "bit": forms("1; 1; 0x8000; 0x80; 3"),
    "shifted": forms("(state >> 1); (state >> 1); (state >> 2); (state << 1 & 0xFFFFFFFF); (state << 1 & 0xFFFF)"),
    "shift": [
        "if state & $bit:\n    state = $shifted1 ^ $constant\nelse:\n    state = $shifted1",
        "if state & $bit:\n    state = $shifted ^ $constant\nelse:\n    state = $shifted",
        *forms("state = $shifted ^ (-(state & 1) & $constant); state = $shifted ^ (state & 1) * $constant"),
        *forms("state = $shifted | (state & 1) << 7; state = $shifted ^ i"),
    ],
    "modulus": forms("% 65536; % 65536; & 255; % 1000; & 0xFFF0"),
    "congruence": forms("state = (state * 1103 + 7) $modulus; state = 5 * state $modulus; total += state"),
    "recurrence": [
        *(f"for i in range({count}):\n$SHIFT" for count in (3, 8, 16)),
        "for i in range(n * 13):\n$CONGRUENCE",
    ],
    # Lanes a few elements apart, or backwards.
    "line_of": forms("flat; flat; copy; beside"),
    "spaced": forms("2 * i; 2 * i + 1; 3 * i; 3 * i + 1; 3 * i + 2; 4 * i + 3; 2 * i + 2; 100 - i; 99 - i; 80 - i; i"),
    "lane": [
        *forms("$line_of[$spaced] = $line_of[$spaced] + $line_of[$spaced]; $line_of[$spaced] += 1.0"),
        "$line_of1[2 * i] = $line_of[$spaced]\n$line_of1[2 * i + 1] = $line_of[$spaced] - 1.0",
        "$line_of1[3 * i + 1] = 7.0\n$line_of1[3 * i] = $line_of[$spaced]\n$line_of1[3 * i + 2] = float(i)",
    ],
    "lanes": [
        *["for i in range(n * 11):\n$LANE"] * 3,
        *forms("copy[::2] = flat[1::2] * 2.0; copy[:] = flat[::-1]; flat[1::3] = copy[::3]; beside[::-1] += flat"),
    ],
    "square": forms("a; b; c"),
    "relaxed": forms("""
        $square1[i, j] = min($square1[i, j], $square1[i, k] + $square1[k, j]); $square1[i, j] += $square1[i, k]
        $square1[i, j] = max($square1[i, j], min($square1[i, 17], 4.0))
    """),
    "paths": ["for k in range(n):\n    for i in range(n):\n        for j in range(b.shape[1]):\n            $relaxed"],
    "transposition": forms("y = y + other.T.copy().T; c = b.T.copy(); tall[:5, :5] = other[:5, :5].T; y = y.T * 2.0"),
}


def arguments(names, seed, trial, is_compiled):
    rng = np.random.default_rng([seed, trial])
    memory = rng.integers(0 if trial == 3 else 1, 9, 1400).astype(float)

    def array(start, *shape):
        return memory[start : start + np.prod(shape)].reshape(shape)

    is_aliased = trial == 1
    made = {
        "a": array(0, 9, 5),
        "b": array(3 if is_aliased else 50, 5 - (trial == 2), 19),
        "tall": array(200, 70, 5),
        "other": array(rng.choice([200, 205, 201]) if is_aliased else 600, (70, 70, 1, 66)[trial], 5),
        "flat": array(1000, 150),
        "beside": array(rng.choice([1000, 1001, 1007]) if is_aliased else 1200, 150),
        "image": rng.integers(0, 256, (2, 37, 4 if trial == 2 else 3), np.uint8),
        "n": (3, 4, 6, 2)[trial],
    }
    return {name: made[name] for name in names}


def generate(seed):
    rng = random.Random(seed)
    grammar = Grammar(rng, TABLES, share=0.6)
    tree, names = grammar.function([grammar.grow("statement")], STARTS, RESULTS, PARAMETERS)
    return Program(tree, "", seed % 3 == 0, partial(arguments, names, seed), interpreted=rng.choice([0, 1, None, None]))
