"""Products, transforms and decompositions: by NVIDIA's libraries, and without them."""

import numpy as np
import pytest

from conftest import DEVICE
from oracle import assert_same
from oxjit import njit
from oxjit.lib.numpy import _nvidia
from oxjit.lib.numpy.linalg import _cublas

offload = njit(target="cuda")
rng = np.random.default_rng(0)


@pytest.fixture(params=["without"] + ["with"] * (DEVICE != "cpu"))
def has_libraries(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(_nvidia, "library", lambda name: None)
    elif DEVICE == "standin":
        from fake_libraries import Library

        fake = Library()
        monkeypatch.setattr(_nvidia, "library", lambda name: fake)
        monkeypatch.setattr(_nvidia, "_own", _nvidia._Resources())
        monkeypatch.setattr(_cublas, "_WORTH_A_CALL", 100)
    elif not all(map(_nvidia.has_library, ["cublas", "cufft", "cusolver"])):
        pytest.skip("the extra `cuda` is not installed")
    return request.param == "with"


def random(shape, dtype="f8"):
    return (rng.normal(size=shape) + (1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else 0)).astype(dtype)


def assert_near(got, want):
    for ours, theirs in zip(got, want, strict=True):
        assert (np.shape(ours), np.result_type(ours)) == (np.shape(theirs), np.result_type(theirs))
        scale = np.finfo(np.result_type(theirs)).eps * np.abs(theirs).max(initial=1)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2000 * scale)


def runs_on_the_host(compiled, *args):
    return "runs on the host" in str(compiled.explain(*args))


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_products_of_any_layout(has_libraries, dtype):
    m, k, n = (300, 310, 290) if DEVICE == "gpu" else (9, 5, 7)
    product = offload(lambda a, b: a @ b)
    a, b = random((2, m, 2 * k), dtype), random((2, 2 * k, n), dtype)
    pairs = [
        (a[0], b[0]),
        (b[0].T, a[0].T),
        (a[0, :, :k], b[0, ::2]),
        (a[0, ::-1, ::2], b[0, :k].real.round().astype("i2")),
    ]
    pairs += [(a, b), (a, b[0]), (a[::-1, None], b)]
    assert_near([product(*pair) for pair in pairs], [left @ right for left, right in pairs])
    assert has_libraries <= ("cublas" in {name for name, _ in _nvidia._own.handles})


def test_a_thin_product_is_shared_among_blocks(monkeypatch):
    monkeypatch.setattr(_nvidia, "library", lambda name: None)
    a, b = rng.integers(-9, 9, (33, 1100)), rng.integers(-9, 9, (1100, 32))
    assert_same(offload(lambda a, b: a @ b)(a, b), a @ b)


def transforms(a, z):
    fft = np.fft
    whole = fft.fft(z), fft.ifft(z, 5, 0), fft.fft(a, 9, 1, "ortho"), fft.fft2(z), fft.ifftn(z)
    return *whole, fft.rfft(a), fft.rfft(a, 7, 0), fft.irfft(z), fft.irfft(z, 9, 1), fft.irfft2(fft.rfft2(a))


@pytest.mark.parametrize("real, complex_", [("f4", "c8"), ("f8", "c16")])
def test_transforms(has_libraries, real, complex_):
    compiled = offload(transforms)
    for shape in [(3, 4, 6), (8, 3, 2)]:
        a, z = random(shape, real), random(shape, complex_)
        assert_near(compiled(a, z), transforms(a, z))
    assert DEVICE == "cpu" or runs_on_the_host(compiled, a, z) != has_libraries


def of_a_square(a, b):
    la, positive = np.linalg, a @ a.conj().T + np.eye(len(a))
    values, vectors = la.eigh(positive)
    solutions = la.solve(a, b), la.solve(a, b[:, 0]), la.inv(a), la.det(a), *la.slogdet(a)
    return *solutions, la.cholesky(positive), values, la.eigvalsh(positive), vectors * values @ vectors.conj().T


def of_any_shape(a):
    la, inner = np.linalg, min(a.shape)
    (u, s, vh), (full_u, _, full_vh), (q, r), whole = la.svd(a, False), la.svd(a), la.qr(a), la.qr(a, "complete")
    unitary = full_u @ full_u.conj().T, full_vh @ full_vh.conj().T, whole.Q @ whole.Q.conj().T
    again = u * s @ vh, full_u[:, :inner] * s @ full_vh[:inner], q @ r, whole.Q @ whole.R
    return *unitary, *again, s, la.svd(a, compute_uv=False), np.abs(la.qr(a, "r")), la.pinv(a)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_decompositions(has_libraries, dtype):
    square, any_shape = offload(of_a_square), offload(of_any_shape)
    for n in (7, 1, 0):
        a, b = random((n, n), dtype), random((n, 2), dtype)
        assert_near(square(a, b), of_a_square(a, b))
    for a in (random((6, 4), dtype), random((3, 5), dtype), random((4, 4), dtype), random((3, 0), dtype)):
        assert_near(any_shape(a), of_any_shape(a))
    assert DEVICE == "cpu" or runs_on_the_host(any_shape, a) != has_libraries


@pytest.mark.parametrize(
    "function, a, message",
    [
        (lambda a: np.linalg.inv(a), np.ones((3, 3)), "Singular"),
        (lambda a: np.linalg.cholesky(a), -np.eye(3), "positive definite"),
        (lambda a: np.linalg.svd(a), np.full((3, 3), np.nan), "NaN"),
    ],
)
def test_failures(has_libraries, function, a, message):
    with pytest.raises(np.linalg.LinAlgError, match=message):
        offload(function)(a)


def test_what_the_libraries_lack_makes_a_round_trip(has_libraries):
    def others(stack, a):
        return np.linalg.inv(stack[::-1]), np.sort_complex(np.linalg.eigvals(a + 0j)), np.linalg.lstsq(a, a[0])[0]

    compiled, stack, a = offload(others), random((4, 3, 3)), np.triu(random((4, 4)))
    assert_near(compiled(stack, a), others(stack, a))
    assert DEVICE == "cpu" or "arrays fetched 2, sent back 1" in str(compiled.explain(stack, a))
