"""The subscripts of `np.einsum`, worked out while compiling. A term is a string with one label for each axis."""

from string import ascii_letters

from oxjit.errors import TypingError

Terms = tuple[str, ...]
#: Labels for the axes that `...` stands for, which no subscript can be.
_UNNAMED = "".join(map(chr, range(0x100, 0x140)))


def _mistake(message: str) -> TypingError:
    return TypingError(f"einsum: {message}", code="argument-types", help="write subscripts such as 'ij,jk->ik'")


def _named(term: str) -> str:
    letters = term.replace("...", "", 1)
    if not set(letters) <= set(ascii_letters):
        raise _mistake(f"{term!r} may hold only letters and one '...'")
    return letters


def _expanded(term: str, count: int) -> str:
    return term.replace("...", _UNNAMED[:count][::-1])


def parse(subscripts: object, *ranks: int) -> tuple[Terms, str]:
    """The operands' terms and the result's."""
    if not isinstance(subscripts, str):
        raise _mistake("the subscripts must be a constant string")
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(ranks):
        raise _mistake(f"{subscripts!r} is for {len(terms)} operands, not {len(ranks)}")
    unnamed = [rank - len(_named(term)) for term, rank in zip(terms, ranks, strict=True)]
    for term, rank, count in zip(terms, ranks, unnamed, strict=True):
        if count < 0 or (count and "..." not in term):
            raise _mistake(f"{term!r} does not fit an operand of {rank} dimensions")
    if not arrow:
        output = "..." + "".join(letter for letter in sorted(ascii_letters) if inputs.count(letter) == 1)
    for letter in _named(output):
        if output.count(letter) > 1 or letter not in inputs:
            raise _mistake(f"the result's subscript {letter!r} must come once, and be in an operand")
    if max(unnamed) and "..." not in output:
        raise _mistake("the result needs a '...' for the axes that have no subscript")
    return tuple(map(_expanded, terms, unnamed)), _expanded(output, max(unnamed))


def distinct(*terms: str) -> str:
    return "".join(dict.fromkeys("".join(terms)))


def positions(term: str, labels: str) -> tuple[int, ...]:
    """Where each label of the term comes among `labels`."""
    return tuple(map(labels.index, term))


def places(labels: str, *terms: str) -> tuple[tuple[tuple[int, int], ...], ...]:
    """For each label, the operands and axes that have it."""
    return tuple(
        tuple((operand, axis) for operand, term in enumerate(terms) for axis, each in enumerate(term) if each == label)
        for label in labels
    )


def first_pair(terms: Terms, output: str) -> str:
    """The term for the product of the first two operands, with the labels that are still needed after it."""
    return "".join(label for label in distinct(*terms[:2]) if label in "".join(terms[2:]) + output)


def as_matrix_product(terms: Terms, output: str) -> Terms | None:
    """The terms of a product of stacks of matrices that differs only in the order of axes, if there is one."""
    if len(terms) != 2 or any(distinct(term) != term for term in terms):
        return None
    left, right, result = set(terms[0]), set(terms[1]), set(output)
    groups = (left - right, (left & right) - result, right - left)
    if any(len(group) != 1 for group in groups) or not left ^ right <= result:
        return None
    (row,), (inner,), (column,) = groups
    stack = output.replace(row, "").replace(column, "")
    return stack + row + inner, stack + inner + column, stack + row + column
