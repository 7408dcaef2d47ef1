"""Ufuncs on other libraries' containers, and on a cluster of worker processes."""

import os
import signal

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.base import tokenize
from distributed import Client, LocalCluster

from oxjit import guvectorize, njit, vectorize

X = np.arange(24.0).reshape(6, 4)


def local_ufuncs():
    """No worker can import these, so they travel by value."""

    @vectorize
    def blend(a, b):
        return a + 2 * b

    @guvectorize("f8[:], f8[:], f8[:]", "(n)->(),()")
    def extremes(row, low, high):
        low[0], high[0] = row.min(), row.max()

    return blend, extremes


blend, extremes = local_ufuncs()


def test_a_dask_array_stays_lazy():
    lazy = da.from_array(X, chunks=(2, 4))
    result = blend(lazy, 1)
    assert isinstance(result, da.Array) and result.dtype == np.float64 and result.name == blend(lazy, 1).name
    np.testing.assert_array_equal(result.compute(), X + 2)
    np.testing.assert_array_equal(da.compute(*extremes(lazy)), [X[:, 0], X[:, 3]])
    np.testing.assert_array_equal(blend(X, lazy).compute(), 3 * X)


def test_dask_tells_functions_apart():
    one, two = (njit(lambda x, by=by: x * by) for by in (1, 2))
    assert tokenize(one) == tokenize(one) != tokenize(two)


def test_pandas_aligns_and_keeps_its_labels():
    a, b = pd.Series([1.0, 2.0], ["x", "y"]), pd.Series([10.0, 20.0], ["y", "x"])
    pd.testing.assert_series_equal(blend(a, b), a + 2 * b)
    frame = pd.DataFrame(X, columns=list("abcd"))
    pd.testing.assert_frame_equal(blend(frame, 1), frame + 2)
    assert blend.reduce(a) == 5


@pytest.mark.parametrize("name", ["add", "maximum", "mul", "eq", "matmul"])
def test_a_ufunc_is_not_mistaken_for_numpys_of_the_same_name(name):
    def kernel(a, b):
        return a + 2 * b

    kernel.__name__ = name
    ufunc, row = vectorize(kernel), X[0]
    for wrap in (pd.Series, pd.Index, xr.DataArray, da.from_array):
        np.testing.assert_array_equal(ufunc(wrap(row), 1), row + 2)
    assert ufunc.reduce(pd.Series(row)) == 12


def test_xarray_broadcasts_by_name():
    field, offset = xr.DataArray(X, dims=("t", "x")), xr.DataArray(np.arange(6.0), dims="t")
    xr.testing.assert_identical(blend(field, offset), field + 2 * offset)
    xr.testing.assert_identical(blend(field.chunk(t=2), offset).compute(), field + 2 * offset)
    options = {"input_core_dims": [["t"]], "output_core_dims": [[], []], "dask": "parallelized"}
    low, _ = xr.apply_ufunc(extremes, field.chunk(x=2), **options)
    xr.testing.assert_identical(low.compute(), field.min("t"))


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options["local_directory"] = tmp_path_factory.mktemp("workers")
    with LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster, Client(cluster) as client:
        yield client


def test_ufuncs_run_on_a_cluster(client):
    lazy = da.from_array(X, chunks=(1, 4))
    low, high = extremes(blend(lazy, lazy))
    np.testing.assert_array_equal(client.compute(high - low).result(), np.full(6, 9))


def test_a_worker_compiles_a_function_once(client):
    square = njit(lambda x: x * x)

    def task(x):
        return square(x), os.getpid(), id(square._version_for(x))

    results = [client.submit(task, x).result() for x in range(8)]
    assert [result[0] for result in results] == [x * x for x in range(8)]
    assert len({result[1:] for result in results}) == len({result[1] for result in results})
    assert os.getpid() not in {result[1] for result in results}


def test_errors_come_back_from_a_worker(client):
    with pytest.raises(IndexError, match="index 9"):
        client.submit(njit(lambda x: x[9]), X).result()
    with pytest.raises(Exception, match="no attribute `nope`") as caught:
        client.submit(njit(lambda x: x.nope), X).result()
    assert type(caught.value).__name__ == "TypingError"


def test_a_job_survives_a_worker_killed_in_its_midst(client, tmp_path):
    victim = tmp_path / "victim"

    def dies_once(block):
        if block[0, 0] == 3 * X[4, 0] and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    before = set(client.run(os.getpid).values())
    lazy = da.from_array(X, chunks=(1, 4))
    result = blend(blend(lazy, lazy).map_blocks(dies_once, meta=X[:0, :0]), 1)
    np.testing.assert_array_equal(client.compute(result).result(timeout=120), 3 * X + 2)
    assert int(victim.read_text()) in before - set(client.run(os.getpid).values())
