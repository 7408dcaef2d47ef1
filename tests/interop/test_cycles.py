"""Instances that refer only to each other are freed, wherever they were made, and no others are."""

import ctypes
import gc
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oxjit import _native, cfunc, deferred_type, float64, int64, njit, optional, prange, typed, types, vectorize
from oxjit.experimental import jitclass

link = deferred_type()


@jitclass([("value", int64), ("left", optional(link)), ("right", optional(link)), ("data", optional(float64[::1]))])
class Node:
    def __init__(self, value):
        self.value = value


link.define(Node.class_type.instance_type)


@jitclass
class Folder:
    parent: "Folder | None"
    children: "list[Folder]"
    by_number: "dict[int, Folder]"

    def __init__(self):
        self.children = typed.List([self])
        self.children.clear()
        self.by_number = {0: self}


owner = deferred_type()


@jitclass([("owner", optional(owner))])
class Pet:
    def __init__(self):
        pass


@jitclass
class Owner:
    pet: Pet

    def __init__(self):
        self.pet = Pet()
        self.pet.owner = self


owner.define(Owner.class_type.instance_type)


class Peer:
    def __init__(self, peers):
        self.peers = peers
        peers.append(self)


@njit
def ring(size):
    first = last = Node(0)
    for value in range(1, size):
        new = Node(value)
        new.left, last.right = last, new
        last = new
    first.left, last.right = last, first
    return first


@njit
def around(first):
    total, node = first.value, first.right
    while node is not first:
        total, node = total + node.value, node.right
    return total


def rings(count):
    total = 0
    for _ in prange(count):
        total += around(ring(5))
    return total


def live():
    return _native.statistics()[1]


@pytest.fixture(autouse=True)
def before():
    gc.collect()
    before = live()
    yield before
    gc.collect()
    assert live() == before


def test_a_cycle_made_in_python_lets_go_of_its_array():
    node, data = Node(1), np.ones(3)
    node.left, node.data, gone = node, data, weakref.ref(data)
    del data
    gc.collect()
    assert node.left.left.data.sum() == 3
    del node
    gc.collect()
    assert gone() is None


def test_what_is_in_no_cycle_is_freed_at_once(before):
    node = Node(1)
    node.left = Node(2)
    del node
    assert live() == before


def test_cycles_through_containers_and_other_classes():
    top, child = Folder(), Folder()
    top.children.append(child)
    child.parent, pet = top, Owner().pet
    del top
    gc.collect()
    assert child.parent.children[0] is child.by_number[0] is child and pet.owner.pet is pet


@pytest.mark.parametrize("options", [{}, {"nogil": True}, {"parallel": True}], ids=str)
def test_a_call_frees_the_cycles_that_it_makes(options, before):
    assert njit(**options)(rings)(20_000) == 200_000
    assert live() == before


def test_garbage_stays_bounded_without_pythons_collector(before):
    gc.disable()
    try:
        kept = ring(100)
        assert sum(around(ring(5)) for _ in range(20_000)) == 200_000
        assert live() - before < 5_000 and around(kept) == 4950
    finally:
        gc.enable()


def test_threaded_loops_hand_over_what_they_keep():
    @njit(parallel=True)
    def fill(out):
        for at in prange(len(out)):
            out[at].left = ring(3 + at % 3)
            out[at].value = around(ring(4))

    out = typed.List([Node(0) for _ in range(3000)])
    fill(out)
    gc.collect()
    assert [around(node.left) + node.value for node in out] == [9, 12, 16] * 1000


def test_plain_instances_that_share_a_list_in_a_threaded_loop(before):
    @njit(parallel=True)
    def meet(count):
        total = 0
        for _ in prange(count):
            peers = []
            total += len(Peer(Peer(peers).peers).peers)
        return total

    assert meet(20_000) == 40_000 and live() == before


def test_callbacks_ufuncs_generators_and_function_values():
    def size(count):
        return around(ring(count))

    @njit
    def each_ring(count):
        for _ in range(count):
            yield ring(4)

    makers = typed.List.empty_list(types.FunctionType(Node.class_type.instance_type(int64)))
    makers.append(ring)
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(cfunc("int64(int64)")(size).address)(4) == 6
    assert vectorize(["int64(int64)"], target="parallel")(size)(np.full(5000, 4)).sum() == 30_000
    assert sum(map(around, each_ring(2000))) == 12_000
    assert around(njit(lambda makers: makers[0](4))(makers)) == 6


def test_collections_while_other_threads_change_their_rings():
    @njit(nogil=True)
    def churn(first, steps):
        for _ in range(steps):
            first.right.left = ring(3)
        return around(first)

    def work(_):
        first = ring(10)
        return [churn(first, 300) for _ in range(100)]

    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(work, number) for number in range(3)]
        while not all(result.done() for result in results):
            gc.collect()
    assert [result.result() for result in results] == [[45] * 100] * 3


@pytest.mark.parametrize("seed", range(4))
def test_exactly_the_unreachable_part_of_a_random_graph_is_freed(seed, before):
    pick, nodes = random.Random(seed), [Node(value) for value in range(1500)]
    edges = [(pick.randrange(1500), pick.choice([at, max(at - 1, 0), pick.randrange(1500)])) for at in range(1500)]
    for at, (left, right) in enumerate(edges):
        nodes[at].left, nodes[at].right = nodes[left], nodes[right]
    pending, reached = [nodes[0]], set()
    del nodes
    gc.collect()
    survivors = live() - before
    root = pending[0]
    while pending:
        if (node := pending.pop()).value not in reached:
            reached.add(node.value)
            assert (node.left.value, node.right.value) == edges[node.value]
            pending += [node.left, node.right]
    assert survivors == len(reached) < 1500 and root.value == 0


def test_a_ring_longer_than_the_stack():
    assert around(ring(300_000)) == 300_000 * 299_999 // 2
