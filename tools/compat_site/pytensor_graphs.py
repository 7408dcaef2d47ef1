"""Graphs that PyTensor's Numba back end must evaluate as its Python one does. Its distributions have no tests."""

import numpy as np
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
import pytest
import scipy.sparse
from pytensor.graph.traversal import explicit_graph_inputs
from pytensor.ifelse import ifelse

pytestmark = pytest.mark.filterwarnings("ignore")

# M is positive definite, N any matrix, T a batch of them, C complex, S sparse, v positive, i indices and s a scalar.
ARITHMETIC = """
M * v + pt.exp(N); pt.switch(N > 0, N, s); N * 2 + pt.tanh(N); N.sum(0); N.max(1); N.prod(); N.argmax(0); N.argmax()
(N > 0).all(1); N.mean(); N.std(0); pt.special.softmax(N, axis=1); pt.special.log_softmax(N, axis=0); pt.logsumexp(N)
pt.cumsum(N, 0); pt.cumprod(v); pt.round(N); pt.clip(N, 0, s); i // 3 + i % 3; (i & 1) ^ i; pt.cast(N, "int8")
pt.isnan(N); pt.sign(N); pt.arctan2(M, N); abs(C) + pt.real(C); pt.maximum(N, v); N**i; T.sum((0, 2)); T.min((1, 2))
(i > 0).sum(); pt.diff(N, axis=0); (T * v).mean(0); pt.cumsum(T); pt.cast(i**2, "uint8").max(); pt.eq(i, 2) | (v > s)
pt.erf(N); pt.erfcx(N); pt.gammaln(v); pt.psi(v); pt.sigmoid(N); pt.softplus(N); pt.log1mexp(-v); pt.gammainc(v, s)
pt.betainc(v, v, s); pt.i0(N); pt.erfinv(v); pt.polygamma(1, v); pt.owens_t(v, v); pt.iv(s, v); pt.hyp2f1(v, s, 2, v)
"""
SHAPES = """
N[1:, ::-1]; N[i]; N[i, i]; N[:, i]; N[N > 0]; N[1:3].set(s); N[i].inc(1); N[i, i].set(v); v[i].inc(v); N[N > 0].set(0)
T[:, i, 1:]; T[0, :, i].inc(2); T[i % 3, :, i]; T[None, ..., i[0]]; N[i[:, None], i]; N[i[0] :, : i[2]]; N[v > s].inc(v)
N.T.reshape((2, 8)); pt.concatenate([M, N], 1); pt.stack([v, v]); pt.split(v, [1, 3], n_splits=2)[1]; pt.repeat(v, 2)
pt.repeat(N, 2, axis=1); pt.tile(N, 2); pt.sort(N, 0); pt.argsort(v); pt.unique(i); pt.searchsorted(pt.sort(v), v)
pt.nonzero(N > 0)[0]; pt.diag(v); pt.diagonal(T, 1, 1, 2); pt.eye(3) * s; pt.tri(3) * s; pt.arange(i[0] + 3)
pt.alloc(s, 2, 3); pt.pad(N, 1, "edge"); pt.pad(N, 2, "wrap"); pt.pad(N, 1, "reflect"); pt.fill_diagonal(N, s)
pt.bincount(abs(i)); pt.unravel_index(abs(i), (2, 2))[0]; pt.ravel_multi_index((abs(i), abs(i)), (4, 4))
pt.roll(N, 1, 0); pt.bartlett(5) * s; T.dimshuffle(2, "x", 0, 1); pt.broadcast_to(v, (2, 4)); T.shape; v[:1].reshape(())
pt.take_along_axis(N, pt.argsort(N, 1), 1); pt.fill_diagonal_offset(N, s, 1); pt.tril(N); pt.specify_shape(v, 4)
"""
LINEAR_ALGEBRA = """
M @ N; M @ v; v @ v; T @ N; T @ T; pt.outer(v, v); pt.einsum("ij,kj->ik", M, N); C @ C; L.cholesky(M)
L.cholesky(T @ T.mT); L.cholesky(M, lower=False); L.solve(M, v); L.solve(M, N, assume_a="pos")
L.solve(M, N, assume_a="sym"); L.solve(M, N, assume_a="tridiagonal"); L.solve(C, C.T); L.solve(T, v, b_ndim=1)
L.solve_triangular(M, v, lower=True); L.solve_triangular(M, N, unit_diagonal=True); L.inv(M); L.pinv(N); L.det(N)
L.cho_solve((L.cholesky(M), True), N); L.slogdet(M)[1]; abs(L.qr(N)[1]); abs(L.qr(N[:, :2], mode="economic")[0])
L.svd(N, compute_uv=False); abs(L.svd(N)[0]); L.eigh(M)[0]; abs(L.eig(N)[0]).sum(); L.lu(N)[1]; L.lu_factor(N)[0]
L.lu_solve(L.lu_factor(N), v); L.block_diag(M, N); L.kron(M, N); L.expm(N); L.solve_discrete_lyapunov(N / 9, M)
L.solve_continuous_lyapunov(N, M); L.schur(N)[0].trace(); L.matrix_power(N, 3); L.norm(N); L.det(T)
"""
CONTROL = """
ifelse(s > 0, M, N); scan(lambda x, a: a * s + x, sequences=v, outputs_info=0 * s)
scan(lambda a: pt.tanh(N @ a), outputs_info=v, n_steps=5); scan(lambda row: row.sum(), sequences=N, go_backwards=True)
scan(lambda a, b: a + b * s, outputs_info={"initial": v[:2], "taps": [-2, -1]}, n_steps=6)
grad(scan(lambda a: pt.tanh(N @ a), outputs_info=v, n_steps=5)[-1].sum(), N); grad(L.cholesky(M).sum(), M)
grad(L.solve(M, v).sum(), M); grad(N[i].prod(), N); grad(pt.logsumexp(T, 1).max(), T); grad(pt.sort(v)[:2].sum(), v)
pytensor.gradient.hessian((v**3).sum(), v); pytensor.gradient.jacobian(pt.cumsum(v) ** 2, v)
pt.signal.convolve1d(v, v[:2]); pt.signal.convolve1d(N, v[:2], mode="valid"); pytensor.raise_op.Assert()(v, s > 0)
pt.interp(v, pt.sort(v), v); pytensor.OpFromGraph([v], [v * 2 + 1])(v)
"""
RANDOM = """
R.normal(v, 1, rng=rng()); R.gamma(v + 1, scale=2, size=(2, 4), rng=rng()); R.poisson(v, rng=rng())
R.uniform(size=3, rng=rng()) + s; R.dirichlet(v, rng=rng()); R.multivariate_normal(v, M, rng=rng()).shape
R.categorical(v / v.sum(), size=5, rng=rng()).shape; R.binomial(9, v, rng=rng()); R.permutation(v, rng=rng()).sum()
R.integers(0, 9, size=3, rng=rng()) + i[0]; R.choice(v, size=2, rng=rng()).shape; R.beta(v, v, rng=rng())
R.multinomial(5, v / v.sum(), rng=rng()).sum(); R.exponential(v, rng=rng()); R.laplace(v, s, rng=rng())
R.lognormal(v, s, rng=rng()); R.geometric(v, rng=rng()); R.triangular(-v, 0, v, rng=rng()); R.wald(v, s, rng=rng())
"""
SPARSE = """
dense(S); ps.structured_dot(S, N); dense(S.T * s); ps.sp_sum(S, 0); ps.csm_data(S); dense(ps.csr_from_dense(N))
dense(S + S); dense(ps.hstack([S, S], "csr")); ps.dot(N, S); dense(S[1:3]); dense(ps.csc_from_dense(N).T)
"""
GROUPS = ARITHMETIC, SHAPES, LINEAR_ALGEBRA, CONTROL, RANDOM, SPARSE
GRAPHS = [graph for group in GROUPS for line in group.strip().splitlines() for graph in line.split("; ")]
NAMES = {"pytensor": pytensor, "pt": pt, "ps": ps, "L": pt.linalg, "R": pt.random, "ifelse": ifelse}
NAMES |= {"grad": pytensor.grad, "dense": ps.dense_from_sparse}
NAMES["rng"] = lambda: pytensor.shared(np.random.default_rng(1))
NAMES["scan"] = lambda *args, **options: pytensor.scan(*args, **options, return_updates=False)


def evaluate(graph, dtype, mode):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(4, 4))
    floats = {"M": a @ a.T + 4 * np.eye(4), "N": a, "T": rng.normal(size=(3, 4, 4)) + 4 * np.eye(4)}
    floats |= {"v": rng.random(4), "s": np.array(0.7)}
    values = {name: value.astype(dtype) for name, value in floats.items()}
    values |= {"i": np.array([2, 0, -1, 2]), "C": values["N"] + 1j * values["N"].T}
    variables = {name: pt.tensor(name, dtype=str(x.dtype), shape=(None,) * x.ndim) for name, x in values.items()}
    values["S"], variables["S"] = scipy.sparse.csr_matrix(values["N"] * (a > 0)), ps.csr_matrix("S", dtype=dtype)
    output = eval(graph, NAMES | variables)
    inputs = [each for each in explicit_graph_inputs([output]) if each.name in variables]
    return pytensor.function(inputs, output, mode=mode)(*(values[each.name] for each in inputs))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("graph", GRAPHS)
def test_graph(graph, dtype):
    expected, tolerance = evaluate(graph, dtype, "FAST_COMPILE"), 1e-7 if dtype == "float64" else 1e-3
    np.testing.assert_allclose(evaluate(graph, dtype, "NUMBA"), expected, tolerance, tolerance, strict=True)
