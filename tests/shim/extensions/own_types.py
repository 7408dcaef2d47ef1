"""A library's own types: models, boxing, templates, loops and structrefs. These pass under Numba too."""

import gc
import operator
import weakref

import numba
import numpy as np
import pytest
from numba import njit, typed, types
from numba.core import cgutils, imputils
from numba.core.typing import templates
from numba.experimental import structref
from numba.extending import (
    NativeValue,
    box,
    lower_builtin,
    lower_getattr,
    make_attribute_wrapper,
    models,
    overload,
    overload_attribute,
    overload_method,
    register_model,
    type_callable,
    typeof_impl,
    unbox,
)


class Track:
    def __init__(self, samples, span, label=None):
        self.samples, self.span, self.label = samples, span, label


class TrackType(types.IterableType):
    def __init__(self, samples):
        self.samples = samples
        super().__init__(f"Track({samples})")

    @property
    def iterator_type(self):
        return CursorType(self)


class CursorType(types.SimpleIteratorType):
    def __init__(self, track):
        self.track = track
        super().__init__(f"Cursor({track})", track.samples.dtype)


SPAN = types.UniTuple(types.float64, 2)
typeof_impl.register(Track)(lambda value, c: TrackType(typeof_impl(value.samples, c)))


@register_model(TrackType)
class TrackModel(models.StructModel):
    def __init__(self, dmm, fe_type):
        super().__init__(dmm, fe_type, [("samples", fe_type.samples), ("span", SPAN), ("label", types.pyobject)])


@register_model(CursorType)
class CursorModel(models.StructModel):
    def __init__(self, dmm, fe_type):
        super().__init__(dmm, fe_type, [("track", fe_type.track), ("at", types.EphemeralPointer(types.intp))])


make_attribute_wrapper(TrackType, "samples", "samples")
make_attribute_wrapper(TrackType, "span", "span")


@unbox(TrackType)
def unbox_track(typ, obj, c):
    track = cgutils.create_struct_proxy(typ)(c.context, c.builder)
    for name, member in (("samples", typ.samples), ("span", SPAN)):
        value = c.pyapi.object_getattr_string(obj, name)
        setattr(track, name, c.unbox(member, value).value)
        c.pyapi.decref(value)
    track.label = c.pyapi.object_getattr_string(obj, "label")
    c.pyapi.decref(track.label)
    return NativeValue(track._getvalue(), is_error=cgutils.is_not_null(c.builder, c.pyapi.err_occurred()))


@box(TrackType)
def box_track(typ, value, c):
    track = cgutils.create_struct_proxy(typ)(c.context, c.builder, value=value)
    label = c.builder.select(cgutils.is_null(c.builder, track.label), c.pyapi.make_none(), track.label)
    members = c.box(typ.samples, track.samples), c.box(SPAN, track.span)
    made = c.pyapi.call_function_objargs(c.pyapi.unserialize(c.pyapi.serialize_object(Track)), (*members, label))
    for member in members:
        c.pyapi.decref(member)
    return made


@type_callable(Track)
def type_track(context):
    return lambda samples, span: TrackType(samples) if isinstance(samples, types.Array) else None


@lower_builtin(Track, types.Array, types.BaseTuple)
def make_track(context, builder, sig, args):
    track = cgutils.create_struct_proxy(sig.return_type)(context, builder)
    track.samples, track.span = args[0], context.cast(builder, args[1], sig.args[1], SPAN)
    return imputils.impl_ret_borrowed(context, builder, sig.return_type, track._getvalue())


overload_attribute(TrackType, "duration")(lambda track: lambda track: track.span[1] - track.span[0])
overload_method(TrackType, "louder")(lambda track, gain: lambda track, gain: Track(track.samples * gain, track.span))


@overload(operator.add)
def _(a, b):
    if isinstance(a, TrackType) and isinstance(b, TrackType):
        return lambda a, b: Track(np.concatenate((a.samples, b.samples)), (a.span[0], a.span[1] + b.duration))


@templates.infer_global(len)
class Length(templates.AbstractTemplate):
    def generic(self, args, kws):
        return types.intp(*args) if len(args) == 1 and isinstance(args[0], TrackType) else None


def samples_of(context, builder, typ, value):
    return context.make_array(typ.samples)(context, builder, context.make_helper(builder, typ, value).samples)


lower_builtin(len, TrackType)(
    lambda context, builder, sig, args: samples_of(context, builder, sig.args[0], args[0]).nitems
)


@templates.infer_getattr
class Members(templates.AttributeTemplate):
    key = TrackType

    def resolve_width(self, track):
        return types.intp

    @templates.bound_function("track.at")
    def resolve_at(self, track, args, kws):
        return templates.signature(track.samples.dtype, types.intp)


lower_getattr(TrackType, "width")(
    lambda context, builder, typ, value: samples_of(context, builder, typ, value).itemsize
)


@lower_builtin("track.at", TrackType, types.intp)
def sample_at(context, builder, sig, args):
    samples = samples_of(context, builder, sig.args[0], args[0])
    return builder.load(
        cgutils.get_item_pointer(context, builder, sig.args[0].samples, samples, args[1:], wraparound=True)
    )


@lower_builtin("getiter", TrackType)
def start(context, builder, sig, args):
    cursor = context.make_helper(builder, sig.return_type)
    cursor.track, cursor.at = args[0], cgutils.alloca_once_value(builder, context.get_constant(types.intp, 0))
    return imputils.impl_ret_borrowed(context, builder, sig.return_type, cursor._getvalue())


@lower_builtin("iternext", CursorType)
@imputils.iternext_impl(imputils.RefType.BORROWED)
def step(context, builder, sig, args, result):
    cursor, track = context.make_helper(builder, sig.args[0], args[0]), sig.args[0].track
    at = builder.load(cursor.at)
    result.set_valid(has_more := builder.icmp_signed("<", at, samples_of(context, builder, track, cursor.track).nitems))
    with builder.if_then(has_more):
        result.yield_(sample_at(context, builder, track.samples.dtype(track, types.intp), (cursor.track, at)))
        builder.store(cgutils.increment_index(builder, at), cursor.at)


def test_a_value_goes_in_and_comes_back():
    label = {"any": "object"}
    track = Track(np.arange(6, dtype=np.float32)[::2], (1, 2.5), label)
    same, made, duration = njit(lambda t: (t, t.louder(np.float32(2)) + t, t.duration))(track)
    assert same.label is label and np.shares_memory(same.samples, track.samples) and duration == 1.5
    assert (made.samples.tolist(), made.span, made.label) == ([0, 4, 8, 0, 2, 4], (1, 4), None)
    assert numba.typeof(track) == TrackType(types.float32[:])


def test_templates_and_loops():
    @njit
    def run(a, b):
        return len(a), a.width, a.at(-1), [x * y for x, y in zip(a, b)], sum([i * x for i, x in enumerate(b)])  # noqa: B905

    assert run(Track(np.arange(3, dtype=np.int16), (0, 1)), Track(np.ones(4), (0, 1))) == (3, 2, 2, [0, 1, 2], 6)


def test_in_signatures_and_containers():
    typ = TrackType(types.float64[::1])

    @njit(types.float64(typ, types.intp))
    def total(track, count):
        tracks = typed.List.empty_list(typ)
        for gain in range(count):
            tracks.append(track.louder(gain))
        return sum([each.samples.sum() for each in tracks])

    assert total(Track(np.ones(2), (0, 1)), 4) == 12


def test_nothing_is_kept_after_the_call():
    track = Track(np.ones(3), (0, 1), Track(None, None))
    held = weakref.ref(track.samples), weakref.ref(track.label)
    assert njit(lambda t: t)(track).label is track.label
    del track
    gc.collect()
    assert [each() for each in held] == [None, None]


@structref.register
class AccountType(types.StructRef):
    def preprocess_fields(self, fields):
        return tuple((name, types.unliteral(typ)) for name, typ in fields)


class Account(structref.StructRefProxy):
    @property
    def balance(self):
        return njit(lambda self: self.balance)(self)


structref.define_proxy(Account, AccountType, ["owner", "balance", "history"])


@overload_method(AccountType, "pay")
def _(self, amount):
    def pay(self, amount):
        self.balance += amount
        self.history = np.append(self.history, amount)

    return pay


def test_a_structref_is_shared():
    account = Account("ada", 1.0, np.zeros(0))

    @njit
    def run(account):
        other = Account(balance=0.5, owner="bo", history=np.ones(1))
        for each in (account, other, account):
            each.pay(2)
        return other, account.owner, account.history

    other, owner, history = run(account)
    assert (account.balance, other.balance, owner, history.tolist()) == (5, 2.5, "ada", [2, 2])
    with pytest.raises(numba.TypingError, match="interest"):
        njit(lambda account: account.interest)(account)


def test_a_structref_made_field_by_field():
    typ = AccountType([("owner", types.unicode_type), ("balance", types.float32), ("history", types.float64[:])])

    @njit
    def opened():
        account = structref.new(typ)
        account.balance = 1 / 3
        return account

    assert opened().balance == np.float32(1 / 3) and numba.typeof(opened()) == typ


def test_an_overload_sees_what_a_display_was_written_with():
    def describe(display):
        raise NotImplementedError

    @overload(describe)
    def _(display):
        if isinstance(display, types.LiteralStrKeyDict):
            names = tuple(key.literal_value for key in display.literal_value)
            return lambda display: names
        if display.initial_value is None:
            return lambda display: numba.literally(display)
        first = display.initial_value[0]
        return lambda display: first

    assert njit(lambda: (describe([16, 32]), describe({"method": "euler", "step": 0.1})))() == (16, ("method", "step"))


@pytest.mark.parametrize("base", [tuple, list])
def test_a_subclass_of_a_sequence_has_the_type_that_it_is_given(base):
    class Reel(base):
        samples, span, label = np.arange(3.0), (0.0, 1.0), None

    typeof_impl.register(Reel)(lambda value, c: TrackType(typeof_impl(value.samples, c)))
    assert njit(lambda reel: [sample + 0 for sample in reel])(Reel([7.0])) == [0, 1, 2]
