"""Turns a graph of basic blocks into nested `if`, `for` and `while` statements."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from llvmlite import ir

from oxjit._numba.bridge.emit.layouts import Untranslatable

Block = Any
#: A condition, the statements on the way, and the block that they lead to. The last arm's condition is not tested.
Arm = tuple[str, list[str], Block]


class Statements(Protocol):
    def of_block(self, block: Block) -> list[str]: ...
    def arms(self, block: Block) -> list[Arm]: ...
    def counted(self, header: Block, blocks: set[Block]) -> tuple[str, list[str]] | None: ...


@dataclass
class _Loop:
    header: Block
    blocks: set[Block]
    #: The variable that says by which exit the loop was left.
    flag: str
    exits: list[Block] = field(default_factory=list)


def successors(block: Block) -> list[Block]:
    last = block.terminator
    if isinstance(last, ir.SwitchInstr):
        return [*(target for _, target in last.cases), last.default]
    if isinstance(last, (ir.IndirectBranch, ir.InvokeInstr)):
        raise Untranslatable(f"the instruction `{last.opname}`")
    return [operand for operand in last.operands if isinstance(operand, ir.Block)]


def _reachable(start: Block, following: Callable[[Block], list[Block]]) -> list[Block]:
    """In postorder."""
    order, seen, pending = [], {start}, [(start, iter(following(start)))]
    while pending:
        block = next((each for each in pending[-1][1] if each not in seen), None)
        if block is None:
            order.append(pending.pop()[0])
        else:
            seen.add(block)
            pending.append((block, iter(following(block))))
    return order


def _indented(lines: list[str]) -> list[str]:
    return [f" {line}" for line in lines or ["pass"]]


class Structure:
    def __init__(self, entry: Block, statements: Statements) -> None:
        self._statements = statements
        self._rank = {block: rank for rank, block in enumerate(reversed(_reachable(entry, successors)))}
        self._predecessors: dict[Block, list[Block]] = {block: [] for block in self._rank}
        for block in self._rank:
            for target in successors(block):
                self._predecessors[target].append(block)
        self._loops = {block: blocks for block in self._rank if (blocks := self._loop_of(block))}
        if any(entry in blocks for blocks in self._loops.values()):
            raise Untranslatable("a loop with two entries")

    def _loop_of(self, header: Block) -> set[Block]:
        latches = [block for block in self._predecessors[header] if self._rank[block] >= self._rank[header]]
        walks = (
            _reachable(latch, lambda block: [] if block is header else self._predecessors[block]) for latch in latches
        )
        return {block for walk in walks for block in walk}

    def lines(self, entry: Block, last: Block) -> list[str]:
        """`last` is the block that returns."""
        return self._from(entry, last, None) + (self._statements.of_block(last) if last in self._rank else [])

    def _from(self, block: Block, stop: Block, loop: _Loop | None) -> list[str]:
        """The statements from a jump to `block`, until `stop` is reached."""
        lines: list[str] = []
        while block is not None:
            if loop and block is loop.header:
                return [*lines, "continue"]
            if block is stop:
                break
            if loop and block not in loop.blocks and not isinstance(block.terminator, ir.Unreachable):
                loop.exits += [block] * (block not in loop.exits)
                return [*lines, f"{loop.flag} = {loop.exits.index(block)}", "break"]
            own, arms = self._loop(block) if block in self._loops else self._plain(block)
            branches, block = self._branch(arms, stop, loop)
            lines += own + branches
        return lines

    def _plain(self, block: Block) -> tuple[list[str], list[Arm]]:
        return self._statements.of_block(block), self._statements.arms(block)

    def _loop(self, header: Block) -> tuple[list[str], list[Arm]]:
        loop = _Loop(header, self._loops[header], f"exit{self._rank[header]}")
        if counted := self._statements.counted(header, loop.blocks):
            (heading, body), (inside, outside) = counted, successors(header)
            loop.exits.append(outside)
            body += self._from(inside, None, loop)
        else:
            heading, (body, arms) = "while True:", self._plain(header)
            branches, rest = self._branch(arms, None, loop)
            body += branches + self._from(rest, None, loop)
        arms = [(f"{loop.flag} == {number}", [], target) for number, target in enumerate(loop.exits)]
        return [f"{loop.flag} = 0", heading, *_indented(body)], arms

    def _branch(self, arms: list[Arm], stop: Block, loop: _Loop | None) -> tuple[list[str], Block]:
        """The statement that picks an arm, and the block that follows it, if any."""
        if len(arms) <= 1:
            return (arms[0][1], arms[0][2]) if arms else ([], None)
        join, lines = self._join([arm[2] for arm in arms], stop, loop), []
        for position, (condition, way, target) in enumerate(arms):
            lines.append("else:" if position == len(arms) - 1 else f"{'elif' if position else 'if'} {condition}:")
            lines += _indented(way + self._from(target, join or stop, loop))
        return lines, join

    def _join(self, targets: list[Block], stop: Block, loop: _Loop | None) -> Block:
        """The first block that lies on every path from these to the end of the enclosing statement."""
        goal = stop or (loop and loop.header)
        if goal not in self._rank:
            return None

        def earlier(block: Block) -> list[Block]:
            is_header = loop is not None and block is loop.header
            before = (each for each in self._predecessors[block] if is_header or self._rank[each] < self._rank[block])
            return [each for each in before if not loop or (each in loop.blocks and each is not loop.header)]

        leading = set(_reachable(goal, earlier))
        frontier = leading.intersection(targets)
        while len(frontier) > 1:
            first = min(frontier, key=lambda block: math.inf if block is goal else self._rank[block])
            onward = (each for each in successors(first) if each is goal or self._rank[each] > self._rank[first])
            frontier = frontier - {first} | leading.intersection(onward)
        return next((block for block in frontier if block is not goal), None)
