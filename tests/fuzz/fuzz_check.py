"""Finds what one compiled program gets wrong. In a fault's text, the part before the colon names its kind."""

import contextlib
import gc
import time
import warnings
import weakref
from collections.abc import Set

import numpy as np
from fuzz_tree import REFERENCE_NAMES, Unspecified, namespace

from oxjit import TypingError, _native, config, set_num_threads, typed
from oxjit._dispatch.stages import InterpreterFault, NotInterpretable

EXPECTED_ERRORS = (IndexError, ZeroDivisionError, KeyError, ValueError, StopIteration)
LISTS = (list, typed.List)
DICTS = (dict, typed.Dict)
FIELDS = {"Tally": ("total", "data"), "Shelf": ("count", "seen", "queue"), "Holder": ("data",)}
FIELDS |= {"Point": ("x", "y"), "Body": ("at", "goal", "data")}
#: A loop is made longer until it takes this many seconds, so that the pool's workers join it.
LONG_ENOUGH = 300e-6
LENGTHS = [400, 1600, 6400, 25_600, 102_400]
THREADED_RUNS = 2


@contextlib.contextmanager
def quietly():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def mark(value):
    """Adds an item to each list and set of integers, which then shows wherever else that object is reached."""
    if isinstance(value, Set):
        value.add(-len(value))
    elif isinstance(value, LISTS) and len(value) and isinstance(value[0], (int, np.integer)):
        value.append(-len(value))
    elif isinstance(value, (tuple, *LISTS, *DICTS)):
        for item in value.values() if isinstance(value, DICTS) else value:
            mark(item)
    else:
        for field in FIELDS.get(type(value).__name__, ()):
            mark(getattr(value, field))


def snapshot(value):
    """A copy in arrays, numbers and lists, which holds none of the runtime's memory."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if value is None or isinstance(value, (int, float, np.generic)):
        return value
    if isinstance(value, (tuple, *LISTS)):
        return [snapshot(item) for item in value]
    if isinstance(value, DICTS):
        return snapshot(list(value.items()))
    if isinstance(value, Set):
        return sorted(value)
    if isinstance(value, np.random.Generator):
        return value.random()
    return [snapshot(getattr(value, field)) for field in FIELDS[type(value).__name__]]


def passed(args):
    return [value for name, value in args.items() if not name.isupper()]


def outcome(program, function, args, errors=Exception):
    """The exception's class, or the results; then what is left in the arguments."""
    try:
        results = program.call(function, passed(args))
    except errors as error:
        if isinstance(error, TypingError):
            raise
        raised = type(error).__name__ if isinstance(error, EXPECTED_ERRORS) else f"{type(error).__name__}: {error}"
        return {"exception": raised} | {name: snapshot(value) for name, value in args.items()}
    found = {"result": results} | args
    if program.marks:
        mark(found)
    return {"exception": None} | {name: snapshot(value) for name, value in found.items()}


def differing(name, got, want):
    if isinstance(got, list) or isinstance(want, list):
        if type(got) is not type(want) or len(got) != len(want):
            return f"wrong: {name} is {str(got)[:150]}, not {str(want)[:150]}"
        pairs = enumerate(zip(got, want, strict=True))
        return next(filter(None, (differing(f"{name}[{at}]", *pair) for at, pair in pairs)), None)
    if type(got) is int and type(want) is int and got == want:
        return None
    got = np.asarray(got)
    want = np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"type: {name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    if (got == want).all():
        return None
    where = np.flatnonzero((got != want) & ((got == got) | (want == want)))[:4]
    return f"wrong: {name} at {where} is {got.flat[where]}, not {want.flat[where]}" if where.size else None


def mismatch(got, want):
    if got["exception"] != want["exception"]:
        return f"exception: {got['exception']}, not {want['exception']}"
    return next(filter(None, (differing(name, got[name], want[name]) for name in want if name != "exception")), None)


def describe(args):
    """Shows where each array starts in its memory, since overlap is often the cause."""
    bases = []

    def spell(value):
        if not isinstance(value, np.ndarray):
            return str(snapshot(value))
        base = value
        while isinstance(base.base, np.ndarray):
            base = base.base
        if base.ctypes.data not in bases:
            bases.append(base.ctypes.data)
        place = f"memory {bases.index(base.ctypes.data)} + {value.ctypes.data - base.ctypes.data}"
        return f"{value.dtype}{value.shape} strides {value.strides} at {place}"

    return "; ".join(f"{name}: {spell(value)}" for name, value in args.items())


def promised(program, reference, trial):
    """What the compiled program must give, or None if nothing is promised."""
    namespace(program.helpers, False)["reset"]()
    loops = REFERENCE_NAMES["prange"]
    loops.unfinished = 0
    try:
        want = outcome(program, reference, program.arguments(trial, False), EXPECTED_ERRORS)
    except Unspecified:
        return None
    # Iterations after the one that raised may have run.
    return {"exception": want["exception"]} if want["exception"] and loops.unfinished else want


def counted_run(program, function, trial):
    """The outcome, and by how many the runtime's allocations outnumber its frees."""
    reset = namespace(program.helpers, True)["reset"]
    reset()
    live = _native.statistics()[1]
    got = outcome(program, function, program.arguments(trial, True))
    reset()
    return got, _native.statistics()[1] - live


def trial_fault(program, function, trial, want):
    got, surplus = counted_run(program, function, trial)
    fault = mismatch(got, want)
    if surplus and not fault:
        # A first call also makes the constants that compiled code keeps.
        gc.collect()
        if surplus := counted_run(program, function, trial)[1]:
            fault = f"{'leak' if surplus > 0 else 'double free'}: {surplus} more buffers are live"
    return fault


def pass_fault(program, function, trial, want):
    """The fault of the first pass after which the interpreted program is wrong."""
    for name, stage in function._stages(*passed(program.arguments(trial, True))):
        try:
            fault = mismatch(counted_run(program, stage, trial)[0], want)
        except InterpreterFault as error:
            fault = str(error).removeprefix(f"after `{name}`, ")
        except NotInterpretable:
            continue
        if fault:
            return fault.replace(":", f" after {name}:", 1)
    return None


def race(program, function):
    """One thread runs the chunks in order, and the bits must be the same on several."""
    for length in LENGTHS:
        args = program.long_arguments(length, is_compiled=True)
        start = time.thread_time()
        with contextlib.suppress(*EXPECTED_ERRORS):
            function(*args.values())
        if time.thread_time() - start > LONG_ENOUGH:
            break
    want = outcome(program, function, program.long_arguments(length, is_compiled=True))
    if want["exception"]:
        want = {"exception": want["exception"]}
    set_num_threads(config.NUM_THREADS)
    for _ in range(THREADED_RUNS):
        args = program.long_arguments(length, is_compiled=True)
        if fault := mismatch(outcome(program, function, args), want):
            return f"race: {fault}\non {config.NUM_THREADS} threads, with {describe(args)}"
    return None


def behaviour_fault(program, reference, compiled):
    # Idle workers spin, so short loops keep to one thread.
    set_num_threads(1)
    # The interpreter goes first, since it survives what would crash the machine code.
    for trial in sorted(range(program.trials), key=lambda trial: trial != program.interpreted):
        want = promised(program, reference, trial)
        if want is None:
            continue
        fault = pass_fault(program, compiled, trial, want) if trial == program.interpreted else None
        if not fault:
            fault = trial_fault(program, compiled, trial, want)
            if fault and program.interpreted is not None:
                fault = pass_fault(program, compiled, trial, want) or fault
        if fault:
            return f"{fault}\nin trial {trial}, with {describe(program.arguments(trial, True))}"
    return race(program, compiled) if program.long_arguments else None


def difference(program):
    reference, compiled = program.sides()
    names = getattr(compiled, "py_func", compiled).__globals__
    captured = [weakref.ref(value) for value in names.values() if isinstance(value, np.ndarray)]
    try:
        with quietly():
            fault = behaviour_fault(program, reference, compiled)
    except TypingError as error:
        return f"rejected {error}"
    finally:
        set_num_threads(config.NUM_THREADS)
    if captured and not fault:
        del names, compiled
        gc.collect()
        if any(array() is not None for array in captured):
            return "leak of a capture: the function is dropped, and its array is not freed"
    return fault
