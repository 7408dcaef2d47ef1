"""`itertools`. Each is a generator, so a loop over one compiles to the loops that it stands for."""

import itertools

from oxjit._frontend.loops import literal_unroll
from oxjit._frontend.primitives import has_item, item_at, list_append, positioned
from oxjit.lib._arguments import is_constant
from oxjit.lib._register import implements
from oxjit.lib._unsigned import call_users


@implements(itertools.count)
def count(start=0, step=1):
    while True:
        yield start
        start += step


@implements(itertools.repeat)
def repeat(object, times=None):
    while times is None:
        yield object
    for _ in range(times):
        yield object


@implements(itertools.cycle)
def cycle(iterable):
    saved = []
    for item in iterable:
        list_append(saved, item)
        yield item
    while saved:
        yield from saved


@implements(itertools.chain)
def chain(*iterables):
    for iterable in literal_unroll(iterables):
        yield from iterable


@implements(itertools.chain.from_iterable)
def chain_from(iterables):
    for iterable in iterables:
        yield from iterable


@implements(itertools.accumulate)
def accumulate(iterable, func=None, *, initial=None):
    is_started = initial is not None
    if is_started:
        yield (total := initial)
    for item in iterable:
        total = item if not is_started else total + item if func is None else call_users(func, total, item)
        is_started = True
        yield total


@implements(itertools.pairwise)
def pairwise(iterable):
    is_started = False
    for item in iterable:
        if is_started:
            yield previous, item  # noqa: F821
        previous, is_started = item, True  # noqa: F841


def _sliced(iterable, start, stop, step):
    position = 0
    if stop is not None and max(start, stop) == 0:
        return
    for item in iterable:
        if position >= start and (stop is None or position < stop) and (position - start) % step == 0:
            yield item
        position += 1
        if stop is not None and position >= max(start, stop):
            return


@implements(itertools.islice)
def islice(iterable, *bounds):
    window = slice(*bounds)
    start, step = 0 if window.start is None else window.start, 1 if window.step is None else window.step
    if start < 0 or step < 1 or (window.stop is not None and window.stop < 0):
        raise ValueError("the bounds of islice() must not be negative, and its step must be positive")
    return _sliced(iterable, start, window.stop, step)


@implements(itertools.takewhile)
def takewhile(predicate, iterable):
    for item in iterable:
        if not call_users(predicate, item):
            return
        yield item


@implements(itertools.dropwhile)
def dropwhile(predicate, iterable):
    is_started = False
    for item in iterable:
        is_started = is_started or not call_users(predicate, item)
        if is_started:
            yield item


@implements(itertools.filterfalse)
def filterfalse(function, iterable):
    return (item for item in iterable if not (item if function is None else call_users(function, item)))


@implements(itertools.starmap)
def starmap(function, iterable):
    return (function(*args) for args in iterable)


@implements(itertools.compress)
def compress(data, selectors):
    return (item for item, is_chosen in zip(data, selectors, strict=False) if is_chosen)


def _step(iterator):
    for item in iterator:
        return (item,)
    return None


@implements(itertools.zip_longest)
def zip_longest(*iterables, fillvalue=None):
    iterators = tuple(positioned(iter(iterable)) for iterable in iterables)
    while True:
        items, is_done = (), True
        for iterator in literal_unroll(iterators):
            step = _step(iterator)
            is_done = is_done and step is None
            items += (fillvalue if step is None else step[0],)
        if is_done:
            return
        yield items


@implements(itertools.groupby)
def groupby(iterable, key=None):
    """A group is collected before it is yielded."""
    group = []
    for item in iterable:
        own = item if key is None else call_users(key, item)
        if group and own != current:  # noqa: F821
            yield current, iter(group)  # noqa: F821
            group = []
        if not group:
            current = own
        list_append(group, item)
    if group:
        yield current, iter(group)


def _pool(iterable):
    """The items as they are now."""
    return iterable if isinstance(iterable, (tuple, range, str)) else list(iterable)


def _product(pools, chosen):
    if not pools:
        yield chosen
    else:
        position = 0
        while has_item(pools[0], position):
            yield from _product(pools[1:], (*chosen, item_at(pools[0], position)))
            position += 1


def _long_product(pools, repeat):
    length = len(pools) * repeat
    positions = [0] * length
    while all(len(pool) > 0 for pool in pools) or length == 0:
        yield _long(pools[place % len(pools)][positions[place]] for place in range(length))
        place = length - 1
        while place >= 0 and positions[place] == len(pools[place % len(pools)]) - 1:
            positions[place] = 0
            place -= 1
        if place < 0:
            return
        positions[place] += 1


def _long(items):
    return items.__tuple__()


def _checked(count, name):
    if count < 0:
        raise ValueError(f"{name} must not be negative")
    return count


@implements(itertools.product)
def product(*iterables, repeat=1):
    pools = tuple(_pool(iterable) for iterable in iterables)
    _checked(repeat, "repeat")
    return _product(pools * repeat, ()) if is_constant(repeat) else _long_product(pools, repeat)


def _combinations(pool, count, gap, start, chosen):
    """`gap` is the least by which each position exceeds the one before."""
    if len(chosen) == count:
        yield chosen
    else:
        for position in range(start, len(pool)):
            yield from _combinations(pool, count, gap, position + gap, (*chosen, item_at(pool, position)))


def _long_combinations(pool, count, gap):
    positions = [gap * place for place in range(count)]
    while count == 0 or positions[-1] < len(pool):
        yield _long(item_at(pool, position) for position in positions)
        place = count - 1
        while place >= 0 and positions[place] == len(pool) - 1 - gap * (count - 1 - place):
            place -= 1
        if place < 0:
            return
        positions[place] += 1
        for later in range(place + 1, count):
            positions[later] = positions[later - 1] + gap


def _choosing(iterable, count, gap):
    if is_constant(count):
        return _combinations(_pool(iterable), _checked(count, "r"), gap, 0, ())
    return _long_combinations(_pool(iterable), _checked(count, "r"), gap)


@implements(itertools.combinations)
def combinations(iterable, r):
    return _choosing(iterable, r, 1)


@implements(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable, r):
    return _choosing(iterable, r, 0)


def _orders(length, count):
    """A list of positions, in each order that differs in the first `count`."""
    positions = list(range(length))
    while count <= length:
        yield positions
        # With the rest in descending order, the next arrangement of them all is the next of the first `count`.
        _reverse_from(positions, count)
        place = length - 2
        while place >= 0 and positions[place] > positions[place + 1]:
            place -= 1
        if place < 0:
            return
        larger = length - 1
        while positions[larger] < positions[place]:
            larger -= 1
        positions[place], positions[larger] = positions[larger], positions[place]
        _reverse_from(positions, place + 1)


def _reverse_from(items, start):
    for step in range((len(items) - start) // 2):
        items[start + step], items[-1 - step] = items[-1 - step], items[start + step]


@implements(itertools.permutations)
def permutations(iterable, r=None):
    pool = _pool(iterable)
    count = _checked(len(pool) if r is None else r, "r")
    if is_constant(count):
        return (tuple(item_at(pool, order[k]) for k in range(count)) for order in _orders(len(pool), count))
    return (_long(item_at(pool, order[k]) for k in range(count)) for order in _orders(len(pool), count))
