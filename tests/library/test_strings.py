"""Run-time strings, against CPython."""

import array
import itertools
import random

import numpy as np
import pytest

from oxjit import njit

WORDS = [
    "",
    " ",
    "a",
    "abcabc",
    "  two  Words\t",
    "Straße ΟΔΟΣ ǆ",
    "-12",
    "x_1",
    "a,b,,c\r\nd\n",
    "It's \x01😀\ud800",
    "²٣",
]


def outcome(function, *args):
    try:
        return function(*args)
    except (ValueError, IndexError, TypeError) as error:
        return type(error)


def check(function, *choices):
    """Passes each argument in a list, where a string is never a constant."""
    compiled = njit(lambda args: function(*args[0]))
    for args in itertools.product(*choices):
        assert outcome(compiled, [args]) == outcome(function, *args), args


def test_kinds_of_character():
    def kinds(s):
        letters = s.isalpha(), s.isalnum(), s.islower(), s.isupper(), s.istitle(), s.isidentifier()
        others = s.isspace(), s.isdigit(), s.isdecimal(), s.isnumeric(), s.isascii(), s.isprintable()
        return letters, others, s.upper(), s.lower(), s.title(), s.swapcase(), s.capitalize(), s.casefold(), repr(s)

    check(kinds, WORDS)


def test_operators():
    def operate(a, b):
        return a + b, a * 2, a == b, a != "a", a < b, a >= b, b in a, len(a), bool(a), a[1:-1], a[::-2], list(a)

    check(operate, WORDS, WORDS[:4])
    check(lambda s, i: (s[i], ord(s[i]), chr(97 + i)), WORDS, [0, -2, 7, -100])


def test_searching():
    def search(s, sub, start, end):
        found = s.find(sub, start, end), s.rfind(sub, start, end), s.count(sub, start, end)
        return found, s.startswith(sub, start, end), s.endswith((sub, "z"), start, end)

    check(search, WORDS[:4], ["", "a", "bc"], [-9, -2, 0, 1, 7], [-1, 2, 9])
    check(lambda s, sub: s.index(sub), WORDS[:4], ["c"])


def test_splitting():
    check(
        lambda s, n: (s.split(None, n), s.rsplit(None, n), s.splitlines(n > 0), s.expandtabs(n)), WORDS, [-1, 0, 1, 4]
    )
    check(lambda s, sep, n: (s.split(sep, n), s.partition(sep), s.rpartition(sep)), WORDS, ["", ",", "bc"], [-1, 1])
    check(lambda s, old, n: s.replace(old, "<>", n), WORDS, ["", ",", "bc"], [-1, 0, 2])


def test_padding():
    check(
        lambda s, n: (s.strip(), s.rstrip("ac"), s.center(n, "*"), s.ljust(n), s.rjust(n), s.zfill(n)), WORDS, [0, 6, 7]
    )


def test_parsing():
    numbers = [*WORDS[:-1], " +1_000 ", "1__0", "1_", "1e-3", "inf", ".5"]
    check(lambda s: int(s), numbers)
    check(lambda s: float(s), numbers)


SPECS = [
    "",
    "8",
    "<8",
    "*^9",
    "+",
    " 08",
    "010,",
    "_",
    ".0f",
    "#.0f",
    ".3",
    ".1",
    "12.4e",
    "G",
    "#g",
    ".2%",
    "z.1f",
    "#06x",
    "b",
    "?",
]


@pytest.mark.parametrize(
    "values",
    [[0, -5, 1234567], [0.0, -0.04, 2.5, 123.0, 1234567.891, 1e16, 1e-5, np.inf, np.nan], [True], ["abcd"]],
    ids=["int", "float", "bool", "str"],
)
def test_format_specifications(values):
    check(lambda value, spec: f"{value:{spec}}|{value}", values, SPECS)


def test_containers_as_text():
    check(lambda x, s: (str((x, s)), f"{[x, x]} {s!r} {(x,)}", str({s: x}), str(x * 1j), str(None)), [1.5, -2.0], ["a"])


def test_strings_built_in_loops_and_used_as_keys():
    def count(text, n):
        counts, line, marks = {}, "", "go"
        for word in text.split():
            counts[word] = counts.get(word, 0) + 1
        for i in range(n):
            line = f"{line}{i},"
            marks += "!" if i % 2 else "?"
        return sorted(counts.items()), line, marks, "-".join(counts), ("even", "odd")[n % 2], f"{n}" == "3"

    check(count, ["b a b c a b"], [0, 3])


def test_a_run_time_string_in_an_exception():
    def look_up(names):
        if names[0] != "a":
            raise ValueError(f"no {names[0]!r} in {len(names):02}")
        return {"b": 1}[names[0]]

    with pytest.raises(ValueError, match="^no 'x' in 01$"):
        njit(look_up)(["x"])
    with pytest.raises(KeyError, match="^'a'$"):
        njit(look_up)(["a"])


def test_many_strings_share_one_version():
    shout = njit(lambda s: s.upper() + "!")
    assert [shout(f"w{i}") for i in range(30)] == [f"W{i}!" for i in range(30)]
    assert len(shout._compiled) == 9


def test_a_string_that_must_be_constant_stays_one():
    size = njit(lambda name: np.zeros(1, name).itemsize)
    names = "i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()
    assert [size(name) for name in names] == [int(name[1]) for name in names]


def test_every_character_that_has_not_changed_since_unicode_3():
    def facts(c):
        return c.isdigit(), c.isnumeric(), c.isalnum(), c.casefold(), c.title(), ("a" + c + "Σ").lower()

    @njit
    def every_fact(text):
        return [facts(c) for c in text]

    # Unicode has since given some of the others a case or a value.
    text = "".join(map(chr, [*range(0x180), *range(0x391, 0x3A2), *range(0x1F80, 0x1FB0), *range(0x2460, 0x2500)]))
    text += "ǅǆﬁ፩❶➀㊀五万"
    assert every_fact(text) == list(map(facts, text))


def test_a_lone_surrogate_is_kept():
    assert njit(lambda text: (text + "a\udc80", len(text)))("\udcff") == ("\udcffa\udc80", 1)


def searches(s, sub):
    found = s.find(sub), s.rfind(sub), s.count(sub), sub in s
    return found, s.replace(sub, "<>"), s.split(sub), s.rsplit(sub, 2), s.partition(sub), s.rpartition(sub)


@pytest.mark.parametrize("letters", ["ab", "\0\1\u0100", "\1\u0100\U00010000", "é\ud800\U0010ffff"], ids=ascii)
def test_searching_long_strings(letters):
    """In the second and third alphabets, one letter's bytes also lie across the boundary between two others."""
    rng = random.Random(0)
    for length in (1, 2, 7, 64, 150):
        sub = "".join(rng.choices(letters, k=length))
        fillers = ["".join(rng.choices(letters, k=rng.randrange(300))) for _ in range(3)]
        fillers += [letter * count for letter in letters for count in (63, 64, 200)]
        texts = [before + middle + after for before in fillers for after in fillers[::2] for middle in ("", sub)]
        check(searches, texts, [sub, letters[-2] * length])


def test_a_match_far_past_one_across_code_points():
    texts = ["\u0100" * before + "\1" * 70 + "\u0100" * (400 - before) for before in range(400)]
    check(lambda s, sub: (s.find(sub), s.rfind(sub)), texts, ["\1", "\1" * 70, "\1" * 71])


def test_searching_buffers():
    def contains(data, part):
        return part in data, part[::-1] in data[::2]

    compiled = njit(contains)
    parts = [b"", b"ab", b"abb", b"ac", bytearray(b"ba"), array.array("H", [0x6262])]
    for data in (b"", b"a" * 300 + b"bb", bytearray(b"cba"), memoryview(b"ab"), array.array("B", b"ab")):
        for part in parts:
            assert compiled(data, part) == contains(data, part), (data, part)


@pytest.mark.parametrize("text", ["", "river/upper", "ünï\U0001f600 x", " @AZ[`az{\t\x1f\x85 two\u3000words "])
def test_a_constant_hashes_as_the_same_text_does_at_run_time(text):
    def uses(given):
        return hash(given) == hash(text), {text: 1}[given], given.split(), given.lower(), given.upper()

    assert njit(uses)(text) == uses(text)
