"""Generated C against JAX: each primitive, and random programs made of them."""

import ctypes
import subprocess
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax
from jax.extend.core import jaxprs_in_params

from aidif.errors import AidifError
from aidif.runtime.export.generator import RULES, generate
from aidif.runtime.export.generator.loops import nest
from aidif.runtime.export.generator.movement import MOVES

SHAPE, FENCE = (3, 4, 5), 64
INPUTS = {name: jax.ShapeDtypeStruct(SHAPE, "float32") for name in "xy"}
INPUTS |= {name: jax.ShapeDtypeStruct(SHAPE, "int32") for name in "mn"}
AWKWARD = [np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 0.5, 2.5, 80, -80, 100, -100, 3e9]


def real_functions(x, y, m, n):
    unary = (
        "abs acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor "
        "is_finite log log1p logistic neg round rsqrt sign sin sinh sqrt square tan tanh"
    )
    binary = "add sub mul div max min rem atan2 nextafter eq ne lt le gt ge"
    return [
        *(getattr(lax, name)(x) for name in unary.split()),
        *(getattr(lax, name)(x, y) for name in binary.split()),
        *(x**power for power in (-2, 0, 1, 3)),
        *(x.astype(kind) for kind in ("int32", "uint32", bool)),
        lax.lgamma(abs(x)),
        abs(x) ** y,
        lax.pow(x, n),
        jnp.rint(x),
        lax.clamp(y, x, 1.0),
        x / 3 - (-x)[:1] - (-2.0),
        jnp.where(x > y, x, np.nan),
        lax.select_n(abs(n) % 3, x, y, x * y),
        jax.grad(lambda x: (jax.nn.softplus(x) * lax.stop_gradient(x) + x * x).sum())(jnp.tanh(x)),
        jnp.searchsorted(jnp.sort(y.ravel()), x[0], side="right"),
        jnp.interp(jnp.tanh(x), np.array([-1, 0, 0.3, 1]), np.array([2, 0, 1, 5])),
    ]


def whole_functions(x, y, m, n):
    binary = "add sub mul div rem max min bitwise_and bitwise_or bitwise_xor eq ne lt le gt ge"
    p, q = m > 0, n > 0
    return [
        *(getattr(lax, name)(m, n) for name in binary.split()),
        *(abs(m), -m, ~m, jnp.sign(m), lax.square(m), m**3, m // 3, lax.clamp(n, m, 2)),
        *(~p, p & q, p | q, p ^ q, jnp.where(p, q, ~q), jnp.where(p, m, n), p * 2.0, m / 2),
        m.astype("uint32") // 2,
        jnp.searchsorted(jnp.sort(n.ravel()), m[0]),
    ]


def movement(x, y, m, n):
    return [
        x.transpose(2, 0, 1).reshape(6, 10)[::2, 1:8:3],
        lax.reshape(x, (4, 15), (1, 2, 0)),
        jnp.tile(x[::-1, 1], (2, 3)),
        jnp.array(x, copy=True),
        jnp.concatenate([x, y[:, :0], np.ones((3, 1, 5)), y], 1),
        jnp.stack([m, n, m], 2),
        jnp.roll(x, 2, -1),
        jnp.broadcast_to(x[:1, :, None, 0], (2, 3, 4, 6)),
        lax.pad(x, y[0, 0, 0], [(1, 0, 2), (-1, 2, 0), (0, -3, 1)]),
        *jnp.split(x, [1, 1, 3], 2)[::2],
        *jnp.unstack(m, axis=1),
    ]


def indexing(x, y, m, n):
    i, j, rows = m[0, 0, 0], n[0, 0, 0], m[0, 0]
    return [
        *(x[i], x[:, i, j], x[rows, :, n[0, 0]], x[np.array([2, 0, 0, 1]), 1:3], (x + y)[i, ::-1]),
        jnp.take(x, m[0], 2),
        jnp.take_along_axis(x, n, 1, mode="clip"),
        jnp.asarray(np.arange(7.0) ** 2)[m],
        x[i][j] * 2,
        lax.dynamic_slice(x.T, (i, j, 1), (2, 4, 2)),
        lax.dynamic_update_slice(x, y[:2, :1, 1:], (j, i, 1)),
        jax.vmap(lambda row, at: lax.dynamic_slice(row, (at,), (2,)))(x[0], m[0, :, 0]),
        x.at[i, 1:3].set(y[0, :2]),
        x.at[i].set(7.0, mode="clip"),
        jax.vmap(lambda row, at: row.at[at].set(0))(x[0], m[0, :, 0]),
        *(getattr(m.at[:, rows], name)(n[:, :1]) for name in ("add", "subtract", "multiply")),
        *(getattr(x.at[:, rows], name)(y[:, :1]) for name in ("min", "max")),
        jax.grad(lambda x: x[rows % 3, 1].sum())(x),
    ]


def reductions(x, y, m, n):
    long = jnp.concatenate([x.ravel(), y.ravel()[:7]])
    return [
        *(f(x, axes) for f in (jnp.sum, jnp.max, jnp.min) for axes in (0, (0, 2), (1, 2), None)),
        *(f(m, 1) for f in (jnp.sum, jnp.prod, jnp.max, jnp.min, jnp.all, jnp.any, jnp.argmax)),
        *(f(m, [2]) for f in (lax.reduce_and, lax.reduce_or, lax.reduce_xor)),
        *(f(x, axis) for f in (jnp.argmax, jnp.argmin, jnp.cumsum) for axis in (0, 2)),
        *(f(x, 1, reverse=True) for f in (lax.cumprod, lax.cummax, lax.cummin)),
        *(long.sum(), long.max(), x[:, :1].sum(1), x.T.reshape(4, 15).sum(1), (m > 0).max(0)),
        *(jnp.sort(x, 1), jnp.argsort(x), jnp.argsort(m, 0, descending=True)),
        *lax.sort((m, x, n), num_keys=2),
        *lax.top_k(jnp.nan_to_num(x, posinf=9, neginf=-9).round() + 20, 3),
    ]


def products(x, y, m, n):
    random, pool = np.random.default_rng(0), jnp.tanh(jnp.stack([x, y]))
    found = [
        jnp.einsum("abc,dbc->da", *pool),
        jnp.einsum("abc,abd->bdac", *pool),
        jnp.einsum("abc,adc->adb", m, n),
        (m[0] > 0) @ (n[0] > 0).T,
    ]
    for rows, depth, columns in [(13, 5, 83), (8, 1, 16), (4, 9, 31), (17, 19, 3), (1, 40, 1)]:
        left, right = jnp.resize(pool, (2, rows, depth)), jnp.resize(pool.T, (2, depth, columns))
        known = [random.normal(size=each.shape[1:]) for each in (left, right)]
        found += [left @ right, left[0] @ known[1], known[0] @ right[1]]
    return found


def control(x, y, m, n):
    def swap(carry, row):
        a, b, unused = carry
        inner = lax.scan(lambda total, v: (total + v * b[0], total), 0.0, row)[1]
        return (b, a[::-1] + inner, unused * 2), (a, row.max())

    def halve(number):
        return lax.while_loop(lambda s: s[0] > 0, lambda s: (s[0] // 2, s[1] + 1), (number, 0))[1]

    def rolled(start):
        return lax.scan(lambda s, row: (jnp.sin(s * row), s), start, smooth[1])[1].sum()

    i, smooth = m[0, 0, 0], jnp.tanh(x)
    first = smooth[0, 0], smooth[0, 1], y
    return [
        *jax.tree.leaves(lax.scan(swap, first, smooth[2])[0][:2]),
        *lax.scan(swap, first, smooth[:, 1], reverse=True)[1],
        lax.scan(lambda s, row: (s + row, s), x[0, 0], np.eye(5, dtype="f"))[0],
        lax.scan(lambda s, row: (s + row, s), x[0, 0], y[0, :0])[0],
        lax.fori_loop(0, i, lambda k, s: s.at[k].add(k), n[0, 0]),
        jax.grad(jax.checkpoint(rolled))(smooth[0, 0]),
        halve(i),
        jax.vmap(halve)(n[0, 0]),
        *lax.cond(i > 0, lambda: (x * 2, i), lambda: (x * 2 + y, 4)),
        x * 2,
        lax.switch(i, [jnp.sin, lambda x: x, lambda x: y.cumsum(0)], x),
    ]


def random_programs(x, y, m, n):
    """Long chains, which test fusion, the search for loops and the sharing of memory."""
    random, values = np.random.default_rng(1), [jnp.tanh(jnp.nan_to_num(v)) for v in (x, y)]
    steps = [
        lambda a, b: a * jnp.sin(b) / 2,
        lambda a, b: jnp.sin(a - b) / 2,
        lambda a, b: jnp.maximum(a, b[::-1]),
        lambda a, b: a.transpose(random.permutation(3)).reshape(SHAPE),
        lambda a, b: (a - b.mean(int(random.integers(3)), keepdims=True)) / 2,
        lambda a, b: (a + b.T.reshape(6, 10).max(1)[:5]) / 2,
        lambda a, b: jnp.concatenate([a[:, 1:], b[:, :1]], 1),
        lambda a, b: a.ravel()[random.permutation(60)].reshape(SHAPE),
        lambda a, b: (a[m[0, 0, 0] % 3] + b) / 2,
        lambda a, b: jnp.cos(a @ b[0].T @ b[1] / 20),
        lambda a, b: lax.scan(lambda s, row: ((s * row + b[0]) / 2, s), a[0], a)[1],
    ]
    for _ in range(120):
        operands = values[-1], values[random.integers(len(values))]
        values.append(steps[random.integers(len(steps))](*operands))
    return values[5::20] + values[-1:]


FAMILIES = [
    *(real_functions, whole_functions, movement, indexing, reductions, products, control),
    random_programs,
]


def compiled(family, folder):
    """The C function. Its scratch starts as rubbish, and every array has a fence after it."""

    def named(**inputs):
        return {f"out{index}": jnp.asarray(x) for index, x in enumerate(family(**inputs))}

    code = generate("run", named, INPUTS)
    (folder / "run.c").write_text(code.source)
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -Og -shared -fPIC"
    # Its widest tiles are plain C too, so any processor can test them.
    flags += " -D__AVX512F__" * (family is products)
    subprocess.run(f"cc {flags} run.c -lm -o run.so".split(), cwd=folder, check=True)
    function = ctypes.CDLL(str(folder / "run.so")).run

    def run(inputs, likes):
        sizes = [size for *_, size in code.scratch] + [like.size for like in likes]
        arrays = [np.full(size + FENCE, -77, "int32") for size in sizes]
        scratch, outs = arrays[: len(code.scratch)], arrays[len(code.scratch) :]
        function(*(ctypes.c_void_p(x.ctypes.data) for x in (*scratch, *inputs, *outs)))
        assert all((array[-FENCE:] == -77).all() for array in arrays)
        return [
            out[:-FENCE].view("int32" if like.dtype == bool else like.dtype).reshape(like.shape)
            for out, like in zip(outs, likes, strict=True)
        ]

    return run


@pytest.mark.parametrize("family", FAMILIES)
def test_c_gives_what_jax_gives(family, tmp_path):
    run = compiled(family, tmp_path)
    reference = jax.jit(family, compiler_options={"xla_backend_optimization_level": 0})

    @given(st.integers(0, 2**32), st.sampled_from([0, 0.05, 0.5]))
    def check(seed, share):
        random = np.random.default_rng(seed)
        reals, size = random.normal(0, 2, (2, *SHAPE)), (2, *SHAPE)
        reals = np.where(random.random(size) < share, random.choice(AWKWARD, size), reals)
        if family is reductions:  # The order of a sum decides what survives beside 3e9.
            reals[reals == 3e9] = 3
        inputs = *reals.astype("float32"), *random.integers(-6, 7, size, "int32")
        expected = jax.device_get(reference(*inputs))
        for index, pair in enumerate(zip(run(inputs, expected), expected, strict=True)):
            np.testing.assert_allclose(*pair, rtol=2e-5, atol=5e-5, err_msg=f"result {index}")

    check()


def test_every_primitive_is_among_those_tested():
    def names(jaxpr):
        for equation in jaxpr.eqns:
            yield equation.primitive.name
            for inner in jaxprs_in_params(equation.params):
                yield from names(inner)

    traced = [jax.jit(family).trace(*INPUTS.values()).jaxpr.jaxpr for family in FAMILIES]
    assert {*RULES, *MOVES} <= {name for jaxpr in traced for name in names(jaxpr)}


@given(st.integers(0, 999), st.sampled_from([1, 2, 6, 12, 24]))
def test_loops_visit_each_index_in_order(seed, inner):
    random, tables = np.random.default_rng(seed), {}
    grids = [np.arange(24).reshape(random.permutation([2, 3, 4])) for _ in range(3)]
    indices = np.array([grid.transpose(random.permutation(3))[::-1].ravel() for grid in grids])

    def table(values):
        tables[name := f"table{len(tables)}"] = values
        return name

    lengths, places = nest(indices, inner, table)
    counters = {f"i{depth}": x.ravel() for depth, x in enumerate(np.indices(lengths[::-1])[::-1])}
    assert np.array_equal([eval(place, tables | counters) for place in places], indices)
    assert inner in np.cumprod([1, *lengths])


def test_scratch_is_reused_and_dead_code_dropped():
    def chain(x):
        unused = jnp.tan(x)  # noqa: F841
        for _ in range(20):
            x = x - x.mean() * jnp.arccos(jnp.float32(0.3))
        return {"out": x}

    code = generate("run", chain, {"x": jax.ShapeDtypeStruct((1000,), "float32")})
    assert sum(size for *_, size in code.scratch) < 2100
    assert "tanf" not in code.source
    assert "acosf" not in code.source


@pytest.mark.parametrize(
    ("function", "lacks"),
    [
        (lambda x: jnp.linalg.cholesky(x[0, :, :4]), "the operation cholesky"),
        (partial(jnp.asarray, dtype="float16"), "values of type float16"),
    ],
)
def test_what_is_lacking_is_named_with_its_place(function, lacks):
    with pytest.raises(AidifError, match=rf"lacks {lacks}, used at .*test_generator.py"):
        generate("run", lambda x: {"out": function(x)}, {"x": INPUTS["x"]})
