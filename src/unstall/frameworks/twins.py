"""Slow calls, each with a twin that gives the same result faster. `check` and `run` both read this.

`benchmarks/twin_gains.py` runs these very texts on the real libraries. A pair must gain 1.3 times.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from unstall.causes import Cause
from unstall.declarations import Declarations
from unstall.finding import Safety
from unstall.frameworks.patterns import worded


class Twin(NamedTuple):
    slow: str
    """A pattern, as `patterns.py` reads them."""
    fast: str
    what: str
    """What the slow form does, as the rest of a sentence that begins with it."""
    like: Sequence[str] = ()
    """Other spellings of the slow form. They get the same advice, and no fix."""
    fix: Safety | None = None
    """Set where the fast form can be put in as it stands."""
    cause: Cause = "slow-path"
    is_overhead: bool = False
    """The waste is a small fixed cost, which only a loop makes count."""
    is_heavy: bool = False
    """It does so much for each element that once, over large data, takes seconds."""
    is_common: bool = False
    """It is usual, and harmless, on small data, so `check` reports it only on large data."""
    cues: Sequence[str] = ()
    """For a store, which names nothing: what the functions that hold it mention."""

    @property
    def spellings(self) -> tuple[str, ...]:
        return self.slow, *self.like

    def remedy(self, spelling: str, words: Mapping[str, str]) -> str:
        """`words` has the code's own names for the placeholders that have one."""
        fast = worded(self.fast, words)
        if spelling == self.slow:
            return f"use `{fast}`"
        return f"do as `{fast}` does for `{worded(self.slow, words)}`"


def _sorts(*cuts: str) -> list[str]:
    sorts = ("numpy.argsort(X, ...)", "X.argsort(...)", "torch.argsort(X, ...)")
    return [sort + cut for sort in sorts for cut in cuts]


def _products(left: str, right: str) -> list[str]:
    functions = ("numpy.dot", "numpy.matmul", "torch.mm", "torch.matmul")
    methods = (f"{left}.{name}({right})" for name in ("dot", "mm", "matmul"))
    return [*(f"{name}({left}, {right})" for name in functions), *methods]


_FEW = "sorts everything, and only a few are kept"
_ONE = "sorts everything, and only one is kept"
_TORCH_SORTS = ("torch.sort(X, ...)", "TENSOR.sort(...)")
_SORTS = (
    Twin("numpy.argsort(X)[0]", "numpy.argmin(X)", _ONE, _sorts("[0]", "[:, 0]")),
    Twin("numpy.argsort(X)[-1]", "numpy.argmax(X)", _ONE, _sorts("[-1]", "[:, -1]", "[::-1][0]")),
    Twin("numpy.sort(X)[0]", "numpy.min(X)", _ONE, ["numpy.sort(X, ...)[:, 0]"]),
    Twin("numpy.sort(X)[-1]", "numpy.max(X)", _ONE, ["numpy.sort(X, ...)[:, -1]"]),
    Twin(
        "torch.argsort(X, descending=True)[:K]",
        "torch.topk(X, K).indices",
        _FEW,
        [
            f"{sort}{cut}"
            for sort in (
                *("torch.argsort(X, ...)", "TENSOR.argsort(...)"),
                *(
                    f"{it}{part}"
                    for it in _TORCH_SORTS
                    for part in ("[0]", "[1]", ".indices", ".values")
                ),
            )
            for cut in ("[:K]", "[:, :K]", "[:, J:K]", "[..., :K]", "[-K:]", "[:, -K:]")
        ],
    ),
    Twin(
        "numpy.argsort(X)[:K]",
        "numpy.argpartition(X, range(K))[:K]",
        _FEW,
        _sorts("[:K]", "[J:K]", "[:, :K]", "[:, J:K]"),
    ),
    Twin(
        "numpy.argsort(X)[-K:]",
        "numpy.argpartition(X, range(-K, 0))[-K:]",
        _FEW,
        _sorts("[-K:]", "[:, -K:]"),
    ),
    Twin(
        "numpy.argsort(X)[::-1][:K]",
        "numpy.argpartition(X, range(-K, 0))[::-1][:K]",
        _FEW,
        _sorts("[::-1][:K]", "[::-1][J:K]", "[:-K:-1]", "[:, ::-1][:, :K]"),
    ),
    Twin(
        "numpy.sort(X)[NUMBER]",
        "numpy.partition(X, NUMBER)[NUMBER]",
        "sorts everything, and only a part is kept",
        ["numpy.sort(X, ...)[:, NUMBER]"],
    ),
    Twin(
        "Y[numpy.argsort(X)][:K]",
        "Y[numpy.argpartition(X, range(K))[:K]]",
        "sorts and gathers everything, and only a few are kept",
        [f"Y[{sort}][:K]" for sort in _sorts("", "[::-1]")],
    ),
    Twin("sorted(X)[0]", "min(X)", _ONE, fix="unsafe"),
    Twin("sorted(X)[-1]", "max(X)", _ONE, ["sorted(X, reverse=True)[0]"], "unsafe"),
    Twin("sorted(X, key=F)[0]", "min(X, key=F)", _ONE, fix="unsafe"),
    Twin(
        "sorted(X, key=F, reverse=True)[0]",
        "max(X, key=F)",
        _ONE,
        ["sorted(X, key=F)[-1]"],
        "unsafe",
    ),
    Twin(
        "sorted(X, key=F, reverse=True)[:K]",
        "heapq.nlargest(K, X, key=F)",
        _FEW,
        ["sorted(X, ..., reverse=True)[:K]", "sorted(X, ...)[-K:]", "sorted(X, ...)[::-1][:K]"],
        "unsafe",
    ),
    Twin(
        "sorted(X)[:K]",
        "heapq.nsmallest(K, X)",
        _FEW,
        ["sorted(X, key=F)[:K]", "LIST.sort(...); LIST[:K]"],
        "unsafe",
    ),
    Twin(
        "X.sort_values(C, ascending=False).head(K)",
        "X.nlargest(K, C)",
        _FEW,
        [f"X.sort_values(...){cut}" for cut in (".head(K)", "[:K]", ".iloc[:K]", ".iloc[0]")],
    ),
)

_BOXES = "walks an array in Python, one element at a time"
_WALKS = (
    Twin("sum(ARRAY)", "ARRAY.sum(axis=0)", _BOXES, fix="unsafe"),
    *(
        Twin(f"{name}(ARRAY)", f"ARRAY.{name}()", _BOXES, fix="unsafe")
        for name in ("max", "min", "any", "all")
    ),
    Twin("sorted(ARRAY)", "numpy.sort(ARRAY).tolist()", _BOXES, is_common=True),
    Twin(
        "set(ARRAY)",
        "set(numpy.unique(ARRAY).tolist())",
        _BOXES,
        ["len(set(X.tolist()))"],
    ),
    Twin(
        "collections.Counter(ARRAY)",
        "dict(zip(*numpy.unique(ARRAY, return_counts=True)))",
        _BOXES,
        is_common=True,
    ),
    Twin(
        "statistics.mean(X)",
        "statistics.fmean(X)",
        "computes with exact fractions",
        fix="unsafe",
    ),
    Twin(
        "sum(X, [])",
        "list(itertools.chain.from_iterable(X))",
        "copies all the lists so far for each one that it adds",
        fix="safe",
        cause="quadratic-growth",
    ),
)

_INVERTS = "inverts a whole matrix for one product"
_DIAGONAL = "builds a square matrix of zeros only to scale another"
_CORNER = "computes a whole product, and keeps only its diagonal"
_VECTORS = "computes the vectors, and only the values are kept"
_PAIRWISE = (
    "sklearn.metrics.pairwise.cosine_similarity(A, B)",
    "scipy.spatial.distance.cdist(A, B, ...)",
)
_ALGEBRA = (
    Twin(
        "numpy.linalg.inv(A) @ B",
        "numpy.linalg.solve(A, B)",
        _INVERTS,
        [
            *_products("numpy.linalg.inv(A)", "B"),
            *_products("B", "numpy.linalg.inv(A)"),
            *_products("scipy.linalg.inv(A)", "B"),
            *("B @ numpy.linalg.inv(A)", "scipy.linalg.inv(A) @ B"),
        ],
        "unsafe",
    ),
    Twin(
        "torch.linalg.inv(A) @ B",
        "torch.linalg.solve(A, B)",
        _INVERTS,
        [
            form
            for inverse in ("torch.inverse(A)", "torch.linalg.inv(A)", "TENSOR.inverse()")
            for form in (f"{inverse} @ B", f"B @ {inverse}", *_products(inverse, "B"))
        ],
        "unsafe",
    ),
    Twin(
        "numpy.linalg.pinv(A) @ B",
        "numpy.linalg.lstsq(A, B, rcond=None)[0]",
        _INVERTS,
        _products("numpy.linalg.pinv(A)", "B"),
    ),
    *(
        twin
        for library in ("numpy", "torch")
        for twin in (
            Twin(
                f"{library}.diag(V) @ M",
                "V[:, None] * M",
                _DIAGONAL,
                _products(f"{library}.diag(V)", "M"),
                cause="oversized-temporary",
            ),
            Twin(
                f"M @ {library}.diag(V)",
                "M * V",
                _DIAGONAL,
                _products("M", f"{library}.diag(V)"),
                cause="oversized-temporary",
            ),
            Twin(
                f"{library}.diag(A @ B)",
                "(A * B.T).sum(1)",
                _CORNER,
                [
                    form.format(product)
                    for product in ("(A @ B)", *_products("A", "B"))
                    for form in (f"{library}.diag({{}})", f"{library}.diagonal({{}}, ...)")
                ]
                + ["(A @ B).diagonal(...)", "(A @ B).diag()", "A.dot(B).diagonal()"],
                cause="oversized-temporary",
            ),
            Twin(
                f"{library}.trace(A @ B)",
                "(A * B.T).sum()",
                _CORNER,
                [f"{library}.trace({product})" for product in _products("A", "B")],
                cause="oversized-temporary",
            ),
        )
    ),
    Twin(
        f"{_PAIRWISE[0]}.diagonal()",
        "1 - sklearn.metrics.pairwise.paired_cosine_distances(A, B)",
        "compares every pair, and keeps only the diagonal",
        [f"{_PAIRWISE[1]}.diagonal()", *(f"numpy.diag({it})" for it in _PAIRWISE)],
        cause="oversized-temporary",
    ),
    Twin(
        "A.dot(B)[ROWS, :]",
        "A[ROWS, :].dot(B)",
        "computes a whole product, and keeps only some of its rows",
        ["numpy.dot(A, B)[ROWS, :]", "A.dot(B)[:, COLUMNS]", "numpy.dot(A, B)[:, COLUMNS]"],
        cause="unused-work",
    ),
    Twin(
        "numpy.linalg.inv(numpy.diag(V))",
        "numpy.diag(1 / V)",
        "treats a diagonal matrix as a full one",
        [
            f"{function}({library}.diag(V), ...)"
            for library, functions in (
                ("numpy", ("numpy.linalg.pinv", "scipy.linalg.inv", "scipy.linalg.sqrtm")),
                ("numpy", ("scipy.linalg.fractional_matrix_power", "numpy.linalg.matrix_power")),
                ("torch", ("torch.inverse", "torch.linalg.inv")),
            )
            for function in functions
        ],
    ),
    Twin(
        "V @ numpy.ones((1, N))",
        "numpy.broadcast_to(V, (len(V), N))",
        "multiplies by ones to repeat what would broadcast",
        [
            "numpy.dot(V, numpy.ones((1, N)))",
            "numpy.ones((N, 1)) @ V",
            "numpy.dot(numpy.ones((N, 1)), V)",
        ],
        cause="oversized-temporary",
    ),
    Twin(
        "scipy.spatial.distance.cdist(A, A)",
        "scipy.spatial.distance.squareform(scipy.spatial.distance.pdist(A))",
        "computes every distance twice",
        ["scipy.spatial.distance.cdist(A, A, ...)"],
        cause="repeated-work",
    ),
    Twin(
        "numpy.linalg.svd(A)[1]",
        "numpy.linalg.svd(A, compute_uv=False)",
        _VECTORS,
        ["numpy.linalg.svd(A, full_matrices=F)[1]", "scipy.linalg.svd(A)[1]", "torch.svd(A)[1]"],
        "unsafe",
        "unused-work",
    ),
    Twin(
        "numpy.linalg.eigh(A)[0]",
        "numpy.linalg.eigvalsh(A)",
        _VECTORS,
        ["scipy.linalg.eigh(A)[0]", "torch.linalg.eigh(A)[0]"],
        "unsafe",
        "unused-work",
    ),
    Twin(
        "numpy.einsum(S, A, B, C)",
        "numpy.einsum(S, A, B, C, optimize=True)",
        "loops over all the indices at once, where two products would do",
        ["numpy.einsum(S, A, B, C, D)"],
        "unsafe",
    ),
    Twin(
        "numpy.power(X, 2)",
        "numpy.square(X)",
        "takes the general way to a power",
        ["numpy.power(X, 2, ...)"],
        "unsafe",
    ),
    Twin(
        "numpy.sum(A * A)",
        "numpy.vdot(A, A)",
        "holds all the squares only to add them up, which only narrow integers need",
        ["numpy.sum(numpy.multiply(A, A))"],
        cause="oversized-temporary",
    ),
    Twin(
        "numpy.sqrt(numpy.sum(A**2))",
        "numpy.linalg.norm(A)",
        "holds all the squares only to add them up",
        ["numpy.sqrt(numpy.sum(numpy.square(A)))", "numpy.sqrt((A**2).sum())"],
        cause="oversized-temporary",
    ),
    Twin(
        "numpy.ones_like(A) * B",
        "numpy.broadcast_to(B, A.shape)",
        "fills an array with ones only to multiply by it",
        ["B * numpy.ones_like(A)"],
        cause="oversized-temporary",
        is_common=True,
    ),
    Twin("numpy.power(X, 3)", "X * X * X", "takes the general way to a power"),
)

_VIA_LIST = "builds a Python list only to convert it"
_ONE_HOT = "builds a square matrix to pick rows from"
_MAKING = (
    Twin(
        "numpy.array(range(N))",
        "numpy.arange(N)",
        _VIA_LIST,
        [
            "numpy.array(range(...), ...)",
            "numpy.array(list(range(...)), ...)",
            "numpy.asarray(range(...))",
        ],
        "unsafe",
        "needless-copy",
    ),
    Twin(
        "torch.tensor(range(N))",
        "torch.arange(N)",
        _VIA_LIST,
        [
            f"torch.{name}({counted}, ...)"
            for name in ("tensor", "Tensor", "LongTensor")
            for counted in ("range(...)", "list(range(...))")
        ],
        "unsafe",
        "needless-copy",
    ),
    Twin(
        "numpy.array([NUMBER] * N)",
        "numpy.full(N, NUMBER)",
        _VIA_LIST,
        ["numpy.array([V] * N, ...)"],
        "unsafe",
        "needless-copy",
        is_common=True,
    ),
    Twin(
        "torch.tensor([NUMBER] * N)",
        "torch.full((N,), NUMBER)",
        _VIA_LIST,
        ["torch.tensor([V] * N, ...)", "torch.tensor([[V] * N], ...)"],
        "unsafe",
        "needless-copy",
        is_common=True,
    ),
    Twin(
        "numpy.array(ARRAY.tolist())",
        "numpy.array(ARRAY)",
        _VIA_LIST,
        ["torch.tensor(ARRAY.tolist(), ...)"],
        cause="needless-copy",
    ),
    Twin(
        "numpy.array(X.getdata())",
        "numpy.asarray(X).reshape(X.width * X.height, -1)",
        "turns every pixel into a Python object",
        [
            "numpy.array(X.getdata(), ...)",
            "numpy.asarray(X.getdata(), ...)",
            "numpy.array(list(X.getdata()), ...)",
        ],
        cause="needless-copy",
    ),
    Twin(
        "numpy.eye(N)[ARRAY]",
        "(ARRAY[..., None] == numpy.arange(N)).astype(float)",
        _ONE_HOT,
        ["numpy.identity(N)[ARRAY]"],
        cause="oversized-temporary",
    ),
    Twin(
        "torch.eye(N)[ARRAY]",
        "torch.nn.functional.one_hot(ARRAY, N).float()",
        _ONE_HOT,
        ["torch.eye(N, ...)[ARRAY]"],
        cause="oversized-temporary",
    ),
    Twin(
        "len(numpy.where(X)[0])",
        "numpy.count_nonzero(X)",
        "lists the positions only to count them",
        [
            "numpy.where(X)[0].size",
            "numpy.where(X)[0].shape[0]",
            "len(numpy.nonzero(X)[0])",
            "len(numpy.argwhere(X))",
        ],
        "unsafe",
        "oversized-temporary",
    ),
    Twin(
        "X.astype(T)[I:J]",
        "X[I:J].astype(T)",
        "copies everything, and keeps only a part",
        ["X.astype(T)[:K]", "X.copy()[I:J]"],
        cause="needless-copy",
        is_overhead=True,
    ),
    Twin(
        "X[numpy.arange(I, J)]",
        "X[I:J]",
        "copies a run of rows, where a slice is a view",
        ["X[numpy.arange(J)]", "X[torch.arange(I, J)]"],
        cause="needless-copy",
        is_overhead=True,
    ),
    Twin(
        "numpy.convolve(X, V)",
        "scipy.signal.convolve(X, V)",
        "multiplies every pair of samples, where a long filter is quicker by Fourier transform",
        ["numpy.correlate(X, X, 'full')", "numpy.correlate(X, X, mode='full')"],
    ),
    Twin(
        "numpy.random.choice(LIST)",
        "LIST[numpy.random.randint(len(LIST))]",
        "turns the whole list into an array for one draw",
        cause="needless-copy",
        is_overhead=True,
    ),
    Twin(
        "numpy.random.choice(range(N))",
        "numpy.random.choice(N)",
        "turns the whole range into an array to draw from",
        ["numpy.random.choice(range(N), ...)", "numpy.random.choice(list(range(N)), ...)"],
        "unsafe",
        "needless-copy",
    ),
)

_DENSIFIES = "makes the whole sparse matrix dense, for what it can do as it is"
_DENSE = ("X.toarray()", "X.todense()")
_SPARSE_MAKERS = (
    *(
        f"{layout}_{form}"
        for layout in ("lil", "dok", "csr", "csc")
        for form in ("matrix", "array")
    ),
    *("tolil", "todok"),
)
_SPARSE = (
    Twin(
        "SPARSE[I, J] = V",
        "scipy.sparse.coo_array((VALUES, (ROWS, COLUMNS)), shape=SHAPE)",
        "fills a sparse matrix piece by piece",
        cause="per-item-work",
        cues=_SPARSE_MAKERS,
        is_heavy=True,
    ),
    Twin(
        "X.toarray().sum()",
        "X.sum()",
        _DENSIFIES,
        [
            form.format(it, name)
            for it in _DENSE
            for name in ("sum", "mean", "max")
            for form in ("{}.{}(...)", "numpy.{1}({0}, ...)")
        ],
        cause="oversized-temporary",
    ),
    Twin(
        "X.toarray()[I:J]",
        "X[I:J].toarray()",
        _DENSIFIES,
        [f"{it}{part}" for it in _DENSE for part in ("[I:J]", "[:, J]", ".diagonal()", ".shape")],
        cause="oversized-temporary",
    ),
    Twin(
        "X.toarray() @ V",
        "X @ V",
        _DENSIFIES,
        [
            form
            for it in _DENSE
            for form in (f"{it} @ V", f"V @ {it}", f"{it}.dot(V)", f"numpy.dot({it}, V)")
        ],
        cause="oversized-temporary",
    ),
)

_TWICE = "goes through the data again, right after `fit` did"
_WHOLE_FILE = "reads the whole file for a small part of it"
_TABLES = (
    Twin(
        "VECTORIZER.fit(X).transform(X)",
        "VECTORIZER.fit_transform(X)",
        _TWICE,
        ["VECTORIZER.fit(X, ...); VECTORIZER.transform(X)"],
        "unsafe",
        "repeated-work",
        is_heavy=True,
    ),
    Twin(
        "X.apply(pandas.Series)",
        "pandas.DataFrame(X.tolist(), index=X.index)",
        "builds a Series for every row",
        cause="per-item-work",
        is_heavy=True,
    ),
    Twin(
        "X.apply(pandas.to_datetime)",
        "pandas.to_datetime(X)",
        "parses each date on its own",
        ["X.map(pandas.to_datetime)"],
        cause="per-item-work",
        is_heavy=True,
    ),
    Twin(
        "X.groupby(K).apply(len)",
        "X.groupby(K).size()",
        "builds a table for every group, only to count its rows",
        fix="unsafe",
        cause="per-item-work",
    ),
    Twin(
        "len(X[X[C] == V])",
        "int((X[C] == V).sum())",
        "copies the rows only to count them",
        ["len(X.loc[X[C] == V])"],
        cause="needless-copy",
    ),
    Twin(
        "pandas.read_csv(P).columns",
        "pandas.read_csv(P, nrows=0).columns",
        _WHOLE_FILE,
        ["pandas.read_csv(P).head(...)", "pandas.read_csv(P)[:K]"],
        "unsafe",
        "unused-work",
        is_heavy=True,
    ),
    Twin(
        "numpy.load(P).shape",
        'numpy.load(P, mmap_mode="r").shape',
        _WHOLE_FILE,
        ["len(numpy.load(P))", "numpy.load(P)[I:J]"],
        "unsafe",
        "unused-work",
    ),
    Twin(
        "numpy.array(PIL.Image.open(P)).shape[:2]",
        "PIL.Image.open(P).size[::-1]",
        "decodes the whole picture to learn its size",
        ["numpy.array(PIL.Image.open(P)).shape", "cv2.imread(P, ...).shape"],
        cause="unused-work",
    ),
)

_SCALARS = (
    *(
        Twin(
            f"numpy.{name}([NUMBER, Y])",
            f"{name}(NUMBER, Y)",
            "builds an array to compare two numbers",
            [f"numpy.{name}([Y, NUMBER])", f"numpy.{name}((NUMBER, Y))"],
            is_overhead=True,
        )
        for name in ("max", "min")
    ),
    Twin(
        "scipy.stats.norm(A, B).pdf(X)",
        "scipy.stats.norm.pdf(X, A, B)",
        "builds a distribution object, documentation and all",
        [f"scipy.stats.norm(...).{name}(...)" for name in ("pdf", "logpdf", "cdf", "ppf", "rvs")],
        "safe",
        is_overhead=True,
    ),
    Twin(
        "scipy.stats.norm.cdf(X)",
        "scipy.special.ndtr(X)",
        "checks and broadcasts its arguments for longer than it computes",
        is_overhead=True,
    ),
    Twin(
        "X in list(D.keys())",
        "X in D",
        "copies a dict's keys, and then searches them one by one",
        ["X not in list(D.keys())"],
        "unsafe",
        "linear-search",
        is_overhead=True,
    ),
    Twin(
        "list(D.keys())[0]",
        "next(iter(D))",
        "copies a whole dict's keys or values to take one",
        ["list(D.values())[0]", "list(D.items())[0]"],
        "unsafe",
        "needless-copy",
        is_overhead=True,
        is_common=True,
    ),
    Twin(
        "LIST.pop(0)",
        "DEQUE.popleft()",
        "moves every other item of the list",
        cause="quadratic-growth",
        is_overhead=True,
    ),
)

TWINS = (*_SORTS, *_WALKS, *_ALGEBRA, *_MAKING, *_SPARSE, *_TABLES, *_SCALARS)
"""The first that fits is the one reported."""


def declared_twins(declarations: Declarations) -> tuple[Twin, ...]:
    what = "has a faster twin, as the settings say"
    return tuple(Twin(*pair, what, fix="unsafe") for pair in declarations.fast_twins.items())
