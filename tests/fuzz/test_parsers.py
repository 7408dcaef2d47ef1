"""Seeded, mutated signatures and layouts: each is read rightly, or refused with the documented exception."""

import random
import re

import pytest

from oxjit import types
from oxjit._ufuncs.layout import Layout
from oxjit.types._signatures import parse, spell_signature

ROUNDS = 2000
SCALARS = ["int8", "uint16", "int64", "float32", "float64", "complex128", "boolean"]
NAMES = [name for name in dir(types) if name[0] != "_"]
SCRAPS = [*"()[],:.-> \t\n\0'\"*=_019é٣?", "::1", "->", "None", "'C'", "...", "()", "1e999", "9" * 30, "\ud800"]


def mutated(rng, text, scraps):
    tokens = re.findall(r"\w+|.", text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(tokens) + 1)
        tokens[at : at + rng.randint(0, 2)] = rng.choices(rng.choice([scraps, tokens or scraps]), k=rng.randint(0, 2))
    return "".join(tokens)


def random_type(rng, depth=2):
    """Its text, and the type built without the parser."""
    name, form = rng.choice(SCALARS), rng.randrange(6 if depth else 3)
    scalar, ndim = getattr(types, name), rng.randint(1, 4)
    if form == 0:
        return name, scalar
    if form == 1:
        return f"{name}[{', '.join([':'] * ndim)}]", types.Array(scalar, ndim, "A")
    if form == 2:
        return f"Array({name}, {ndim}, 'C', readonly=True)", types.Array(scalar, ndim, "C", readonly=True)
    text, inner = random_type(rng, depth - 1)
    if form == 3:
        return f"UniTuple({text}, {ndim})", types.UniTuple(inner, ndim)
    if form == 4:
        return f"Tuple(({text}, {name}[::1]))", types.Tuple((inner, scalar[::1]))
    return f"ListType({text})", types.ListType(inner)


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
def test_signatures():
    rng, accepted = random.Random(0), 0
    for _ in range(ROUNDS):
        texts, wanted = zip(*(random_type(rng) for _ in range(rng.randint(1, 4))), strict=True)
        text = f"{rng.choice(SCALARS)}({', '.join(texts[1:])})"
        assert parse(text).args == wanted[1:], text
        call = f"{rng.choice(NAMES)}({', '.join(rng.choices([*texts, *SCRAPS[-10:], '2', '-1'], k=rng.randint(0, 3)))})"
        for broken in (mutated(rng, text, SCRAPS + NAMES), call):
            try:
                signature = parse(broken)
            except TypeError as error:
                assert "signature" in str(error) or "is not a type" in str(error), broken
            else:
                accepted += 1
                assert all(isinstance(arg, types.Type) for arg in signature.args), broken
                assert spell_signature(signature) and signature in {signature}, broken
    assert ROUNDS // 50 < accepted < ROUNDS


@pytest.mark.parametrize(
    "text",
    ["(" * 10_000, "f8" + "(f8)" * 10_000, "-" * 100_000 + "1", "a" * 50_000 + "(", "UniTuple(f8, 99999999999999)"],
    ids=["brackets", "calls", "signs", "name", "count"],
)
def test_a_vast_signature_is_refused(text):
    with pytest.raises(TypeError):
        parse(text)


def test_layouts():
    rng, accepted = random.Random(0), 0
    for _ in range(ROUNDS):
        sides = [
            [tuple(rng.choices(["n", "m", "k_1", "2", "10"], k=rng.randint(0, 3))) for _ in range(rng.randint(1, 3))]
            for _ in "io"
        ]
        text = "->".join(",".join(f"({','.join(core)})" for core in side) for side in sides)
        assert (Layout(text).inputs, Layout(text).operands) == (len(sides[0]), sides[0] + sides[1])
        broken = mutated(rng, text, SCRAPS)
        try:
            layout = Layout(broken)
        except ValueError as error:
            assert "cannot read the layout" in str(error)
            continue
        accepted += 1
        # No word is lost, split or joined, and NumPy reads the result alike.
        assert [name for core in layout.operands for name in core] == re.findall(r"\w+", broken), broken
        if len(layout.operands) > layout.inputs:
            _umath_tests = pytest.importorskip("numpy._core._umath_tests", reason="it needs NumPy 2")
            numpys = _umath_tests.test_signature(layout.inputs, len(layout.operands) - layout.inputs, layout.spell())
            assert list(numpys[1]) == [len(core) for core in layout.operands], broken
    assert ROUNDS // 50 < accepted < ROUNDS // 2
