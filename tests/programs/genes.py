"""Finds the genes in a stretch of DNA, translates them, and aligns the proteins."""

import itertools
from collections import Counter
from dataclasses import dataclass
from functools import reduce
from operator import attrgetter, mul
from typing import NamedTuple

import numpy as np

from oxjit import njit

AMINO_ACIDS = "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"
CODONS = {"".join(codon): acid for codon, acid in zip(itertools.product("TCAG", repeat=3), AMINO_ACIDS, strict=True)}
COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
WATER_REPELLING = frozenset("AVILMFWC")


class Gene(NamedTuple):
    start: int
    strand: str
    protein: str

    @property
    def length(self):
        return len(self.protein)

    def oiliness(self):
        return sum(acid in WATER_REPELLING for acid in self.protein) / self.length


@dataclass(frozen=True)
class Scoring:
    match: int = 3
    mismatch: int = -1
    gap: int = -2

    def __post_init__(self):
        if self.gap >= 0:
            raise ValueError(f"a gap must cost something, not {self.gap}")

    def __call__(self, a, b):
        return self.match if a == b else self.mismatch


def reverse_complement(dna):
    return "".join(COMPLEMENT[base] for base in reversed(dna))


def codons(dna, start):
    for position in range(start, len(dna) - 2, 3):
        yield position, dna[position : position + 3]


def open_frames(dna, strand, shortest):
    for frame in range(3):
        start, protein = None, []
        for position, codon in codons(dna, frame):
            acid = CODONS[codon]
            if start is None and acid == "M":
                start = position
            if start is None:
                continue
            if acid != "*":
                protein.append(acid)
                continue
            if len(protein) >= shortest:
                yield Gene(start, strand, "".join(protein))
            start, protein = None, []


def align(a, b, score):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for (i, x), (j, y) in itertools.product(enumerate(a, 1), enumerate(b, 1)):
        table[i][j] = max(
            0, table[i - 1][j - 1] + score(x, y), table[i - 1][j] + score.gap, table[i][j - 1] + score.gap
        )
    best, i, j = max((value, i, j) for i, row in enumerate(table) for j, value in enumerate(row))
    top = bottom = ""
    while table[i][j]:
        if table[i][j] == table[i - 1][j - 1] + score(a[i - 1], b[j - 1]):
            i, j = i - 1, j - 1
            top, bottom = a[i] + top, b[j] + bottom
        elif table[i][j] == table[i - 1][j] + score.gap:
            i -= 1
            top, bottom = a[i] + top, "-" + bottom
        else:
            j -= 1
            top, bottom = "-" + top, b[j] + bottom
    return best, top, bottom


def surprise(word, counts, bases):
    expected = counts.total() * reduce(mul, (bases[base] / bases.total() for base in word), 1.0)
    return round(counts[word] / expected, 3)


@njit
def survey(dna, shortest=25):
    if unknown := set(dna) - set(COMPLEMENT):
        raise ValueError(f"{len(unknown)} of the letters are not bases")
    genes = [*open_frames(dna, "+", shortest), *open_frames(reverse_complement(dna), "-", shortest)]
    genes.sort(key=attrgetter("length"), reverse=True)
    scoring = Scoring(gap=-3)
    closest = max(align(a.protein, b.protein, scoring) for a, b in itertools.combinations(genes[:6], 2))
    words, bases = Counter(dna[i : i + 4] for i in range(len(dna) - 3)), Counter(dna)
    common = [(word, surprise(word, words, bases)) for word, _ in words.most_common(3)]
    longest_run = max(len(list(run)) for _, run in itertools.groupby(dna))
    oiliest = max(genes, key=Gene.oiliness)
    return f"{len(genes)} genes, the oiliest at {oiliest.start}{oiliest.strand}", closest, common, longest_run


def arguments():
    return ("".join(np.random.default_rng(1).choice(list("ACGT"), 3000)),)
