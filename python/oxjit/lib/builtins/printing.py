"""`print`. The interpreter carries it out so that it follows `sys.stdout`, but a kernel uses the device's `printf`."""

import sys
from typing import Any

import numpy as np

from oxjit._frontend.operations import Placement, operation
from oxjit._frontend.primitives import ask_python, constant, device, held_constant, refuse
from oxjit.lib._arguments import kind_of
from oxjit.lib._register import implements

#: The driver's `printf` takes no more values in one call.
_MAX_PRINTED = 32


def _write(values: tuple[Any, ...], sep: str | None, end: str | None, flush: bool) -> None:
    # One write keeps the line whole when threads print at once.
    line = (" " if sep is None else sep).join(map(str, values)) + ("\n" if end is None else end)
    print(line, end="", file=sys.stdout, flush=flush)


@implements(print)
def print_values(*values, sep=None, end=None, flush=False):
    _print(values, sep, end, flush)


@operation("print")
def _print(values, sep, end, flush):
    ask_python(_write, None, values, sep, end, flush)


@_print.differentiated
def _print_apart(values, sep, end, flush):
    held_constant(_print, values, sep, end, flush)


@_print.form(Placement.KERNEL)
def _print_on_the_device(values, sep, end, flush):
    _printf("", (), (*_separated(values, " " if sep is None else sep), "\n" if end is None else end))


def _separated(values, separator):
    return values if len(values) < 2 else (values[0], separator, *_separated(values[1:], separator))


def _is_text(value: object) -> bool:
    return value is None or isinstance(value, str)


def _extended(template: str, text: object, conversion: str = "") -> str:
    return template + str(text).replace("%", "%%") + conversion


def _printf(template, words, items):
    """Moves the items one by one into a constant format and its values, so that the line is printed in one piece."""
    if len(items) == 0:
        return device("print", template, *words)
    if len(words) == _MAX_PRINTED:
        device("print", template, *words)
        return _printf("", (), items)
    item, rest = items[0], items[1:]
    if constant(_is_text, item):
        _printf(constant(_extended, template, item), words, rest)
    elif kind_of(item) == "tuple":
        _printf(template, words, ("(", *_separated(item, ", "), ",)" if len(item) == 1 else ")", *rest))
    elif kind_of(item) != "scalar":
        refuse("a kernel prints numbers, constant strings and tuples", "pass the parts as separate arguments", item)
    elif item.dtype.kind == "b":
        if item:
            _printf(template, words, ("True", *rest))
        else:
            _printf(template, words, ("False", *rest))
    elif item.dtype.kind == "c":
        _printf(template, words, ("(", item.real, " + ", item.imag, "j)", *rest))
    elif item.dtype.kind == "f":
        _printf(constant(_extended, template, "", "%f"), (*words, np.float64(item)), rest)
    elif item.dtype.kind == "u":
        _printf(constant(_extended, template, "", "%llu"), (*words, np.uint64(item)), rest)
    else:
        _printf(constant(_extended, template, "", "%lld"), (*words, np.int64(item)), rest)
