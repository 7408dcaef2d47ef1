"""Device, pinned, mapped and managed arrays, against NumPy."""

import gc
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oxjit
from oxjit import cuda

CUBE = np.arange(60.0).reshape(3, 4, 5)
RECORD = np.dtype([("id", "i2"), ("weight", "f8"), ("tag", "S3")])
HOST_ARRAYS = {
    "c": CUBE,
    "fortran": np.asfortranarray(CUBE),
    "strided": CUBE[::2, ::-1, 1:],
    "broadcast": np.broadcast_to(np.arange(3, dtype=np.int8), (4, 3)),
    "zero_dimensions": np.array(2.5 + 1j),
    "empty": np.empty((0, 3), np.float32),
    "records": np.array([(1, 0.5, b"abc"), (2, 1.5, b"de")], RECORD),
    "dates": np.array(["2020-02-29", "NaT"], "M8[D]"),
}
KEYS = [1, -1, np.s_[1:], np.s_[:, 2], np.s_[..., ::-2], np.s_[::-1, 1:3, 4], np.s_[None, 1, :, None], np.s_[2:1]]


def same(got, want):
    assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("name", HOST_ARRAYS)
def test_an_array_survives_the_round_trip(name):
    host = HOST_ARRAYS[name]
    array = cuda.to_device(host)
    assert (array.shape, array.dtype, array.size, array.nbytes) == (host.shape, host.dtype, host.size, host.nbytes)
    same(array.copy_to_host(), host)
    same(np.asarray(pickle.loads(pickle.dumps(array))), host)
    assert array.copy_to_host().flags.fnc == host.flags.fnc


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "c16", "S3"])
@pytest.mark.parametrize("key", KEYS, ids=str)
def test_views_are_read_and_written_as_in_numpy(key, dtype):
    host = CUBE.astype(int).astype(dtype)
    array = cuda.to_device(host)
    same(array[key].copy_to_host(), host[key])
    for value in (host[key][..., ::-1].copy(), host.flat[7]):
        array[key] = host[key] = value
        same(array.copy_to_host(), host)


def test_elements_and_fields():
    array = cuda.to_device(CUBE)
    array[1, 2, 3] = -1
    assert (array[1, 2, 3], array[-1][-1][-1], type(array[0, 0, 0])) == (-1, 59, np.float64)
    assert list(array[0, 0]) == [0, 1, 2, 3, 4]
    records = cuda.to_device(HOST_ARRAYS["records"])
    records["weight"] = 7
    records[0] = (5, 6.0, b"x")
    assert records.copy_to_host().tolist() == [(5, 6.0, b"x"), (2, 7.0, b"de")]


def test_assignment_between_device_arrays_may_overlap_and_broadcast():
    host = CUBE.copy()
    array = cuda.to_device(host)
    for to, source in [(np.s_[1:], np.s_[:-1]), (np.s_[:, ::-1], np.s_[...]), (np.s_[...], np.s_[2, :, :1])]:
        array[to], host[to] = array[source], host[source].copy()
        same(array.copy_to_host(), host)


def test_copies_into_existing_arrays_of_any_layout():
    array = cuda.device_array(CUBE.shape, order="F")
    array.copy_to_device(CUBE)
    for target in (np.empty(CUBE.shape), np.empty(CUBE.shape, order="F"), np.empty((3, 8, 5))[:, ::-2]):
        assert array.copy_to_host(target) is target
        same(target, CUBE)
    other = cuda.device_array_like(CUBE)
    assert cuda.to_device(array, to=other) is other
    same(other.copy_to_host(), CUBE)
    spread = cuda.device_array((2, 3), np.int32, strides=(-32, 8))
    spread[...] = [[1, 2, 3], [4, 5, 6]]
    assert (spread.alloc_size, spread.copy_to_host().tolist()) == (52, [[1, 2, 3], [4, 5, 6]])


def test_reshaping_gives_views():
    array = cuda.to_device(CUBE)
    array.ravel()[7] = array.reshape(-1, 10)[1, 0] = array.view(np.int64)[0, 0, 1] = 0
    assert np.flatnonzero(array.copy_to_host() == 0).tolist() == [0, 1, 7, 10]
    fortran = cuda.to_device(HOST_ARRAYS["fortran"])
    same(fortran.ravel("F").copy_to_host(), CUBE.ravel("F"))
    same(fortran.reshape((12, 5), order="F").copy_to_host(), CUBE.reshape((12, 5), order="F"))
    same(cuda.to_device(CUBE)[:, :, ::2].reshape(12, 3).copy_to_host(), CUBE[:, :, ::2].reshape(12, 3))
    assert array[:1, :, :1].squeeze().shape == (4,)
    assert [part.size for part in array.ravel().split(25)] == [25, 25, 10]


def test_transposes_are_contiguous():
    array = cuda.to_device(CUBE)
    for got, want in [(array.T, CUBE.T), (array.transpose((1, 0, 2)), CUBE.transpose(1, 0, 2))]:
        assert got.is_c_contiguous()
        same(got.copy_to_host(), want)


def test_a_view_keeps_its_memory():
    view = cuda.to_device(CUBE)[1]
    gc.collect()
    cuda.to_device(-CUBE)
    same(view.copy_to_host(), CUBE[1])


def test_an_array_over_the_memory_of_another():
    whole = cuda.to_device(np.arange(6, dtype=np.int32))
    part = cuda.devicearray.DeviceNDArray((2, 2), (8, 4), np.int32, gpu_data=whole.gpu_data)
    assert part.copy_to_host().tolist() == [[0, 1], [2, 3]]
    assert oxjit.typeof(part) == oxjit.int32[:, ::1]


@pytest.mark.parametrize(
    "mistake, error, words",
    [
        (lambda a: a[3], IndexError, "out of bounds"),
        (lambda a: a[[0, 1]], IndexError, "not list"),
        (lambda a: a[np.array([True, False, True])], IndexError, "not ndarray"),
        (lambda a: a[True], IndexError, "not bool"),
        (lambda a: a.reshape(7), ValueError, "size 60"),
        (lambda a: a[:, ::2].reshape(7), ValueError, "size 30"),
        (lambda a: a[:, :3].ravel(), NotImplementedError, "no view"),
        (lambda a: a.copy_to_host(np.empty(60)), ValueError, "incompatible shape"),
        (lambda a: a.copy_to_device(CUBE.astype("f4")), TypeError, "incompatible dtype"),
        (lambda a: a.copy_to_host(np.broadcast_to(0.0, (3, 4, 5))), ValueError, "read-only"),
        (lambda a: a.setitem(0, np.ones(4)), ValueError, "broadcast"),
        (lambda a: a.copy_to_host(stream=3), TypeError, "not a stream"),
        (lambda a: cuda.to_device(np.array([None])), TypeError, "dtype object"),
        (lambda a: cuda.to_device(np.ma.masked_array([1])), TypeError, "mask"),
        (lambda a: cuda.device_array((2, -1)), ValueError, "negative"),
        (lambda a: cuda.device_array(2.5), TypeError, "shape"),
        (lambda a: cuda.device_array(1 << 50, np.uint8), cuda.OutOfMemoryError, rf"{1 << 50} bytes .* of \d+ are free"),
        (lambda a: cuda.device_array((1 << 40, 1 << 40)), MemoryError, "bytes"),
    ],
)
def test_mistakes_are_named_and_change_nothing(mistake, error, words):
    array = cuda.to_device(CUBE)
    with pytest.raises(error, match=words):
        mistake(array)
    same(array.copy_to_host(), CUBE)


def test_pinned_arrays_are_copied_on_a_stream():
    stream, source, target = cuda.stream(), cuda.pinned_array_like(CUBE), cuda.pinned_array(CUBE.shape)
    source[...] = CUBE
    with stream.auto_synchronize():
        cuda.to_device(source, stream).copy_to_host(target)
    same(target, CUBE)


def test_a_copy_without_a_stream_has_finished():
    source = cuda.pinned_array_like(CUBE)
    source[...] = CUBE
    array = cuda.to_device(source)
    source[...] = 0
    same(array.copy_to_host(source), CUBE)


@pytest.mark.parametrize("make", [cuda.mapped_array, cuda.managed_array])
def test_mapped_and_managed_arrays_are_shared(make):
    array = make((4, 5), np.float64)
    array[...] = 0
    cuda.as_cuda_array(array[1:3])[...] = cuda.to_device(CUBE[0, :2])
    cuda.synchronize()
    assert array.sum() == CUBE[0, :2].sum() and array[2, 0] == 5
    assert not cuda.is_cuda_array(array + 1)


def test_numpy_arrays_are_pinned_and_mapped_for_a_block():
    # A page can be locked only once, so these share none.
    first, _, second = np.repeat([[0.0], [0], [1]], 1 << 14, axis=1)
    with cuda.pinned(second), cuda.mapped(first, second) as (to, source):
        to[:8] = source[:8]
    assert first.sum() == 8
    with cuda.mapped(first) as view:
        assert view[7] == 1


@pytest.mark.parametrize("order", ["c", "f", "F", None])
@pytest.mark.parametrize("key", [..., np.s_[::2], np.s_[:, ::-1], np.s_[:, :, ::2], np.s_[:, :3], np.s_[1:2]], ids=str)
def test_a_reshape_is_a_view_just_where_numpys_is(key, order):
    for host in (np.arange(96.0).reshape(4, 6, 4), np.arange(96.0).reshape(4, 6, 4).T):
        array, host = cuda.to_device(host)[key], host[key]
        for shape in [(-1,), (2, -1), (-1, 2), (1, -1, 2, 1), (len(host), -1), (-1, host.shape[-1])]:
            want = host.reshape(shape, order=order)
            if np.shares_memory(want, host):
                assert_array_equal(array.reshape(shape, order=order).copy_to_host(), want)
            else:
                with pytest.raises(NotImplementedError, match="has no view"):
                    array.reshape(shape, order=order)


def test_stores_to_one_record_reach_the_device():
    inner = np.dtype([("low", "f4"), ("high", "f4")], align=True)
    want = np.zeros(3, np.dtype([("id", "i4"), ("position", "f8", 2), ("span", inner)], align=True))
    device = cuda.to_device(want)
    for array in (want, device):
        first = array[0]
        array["id"] = 4
        first["id"] += 1
        array[1][0] = 7
        array[1]["position"][1] = 2.5
        array[1]["position"] *= 2
        array[2]["span"]["high"] = 9
        for record in array:
            record["span"]["low"] = record["id"]
        array[2]["position"] = array[1]["position"] + 1
        array[0].copy()["id"] = 99
    assert_array_equal(device.copy_to_host(), want, strict=True)
    assert device[1] == want[1] == pickle.loads(pickle.dumps(device[1]))
    device[0] = device[2]
    assert device[0] == want[2]
    with pytest.raises(ValueError, match="read-only"):
        device[1]["position"].fill(0)

    @oxjit.njit
    def reset(record):
        record["id"] = 0

    with pytest.raises(oxjit.TypingError, match="cannot be changed"):
        reset(device[1])


def test_a_kernel_stores_to_a_record_that_it_is_passed():
    @cuda.jit
    def bump(record):
        record["count"] += 1

    host = np.zeros(2, [("count", "i4")])
    for array in (cuda.to_device(host), host):
        bump[1, 1](array[1])
        assert np.asarray(array)["count"].tolist() == [0, 1]
