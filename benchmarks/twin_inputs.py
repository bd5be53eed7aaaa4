"""What the placeholders of each pair stand for when it is measured."""

IMPORTS = """\
import collections, heapq, itertools, statistics
import numpy, pandas, PIL.Image, torch
import scipy.signal, scipy.sparse, scipy.spatial, scipy.special, scipy.stats
import sklearn.feature_extraction.text, sklearn.metrics
rng = numpy.random.default_rng(0)
"""
_FLOATS = "X = ARRAY = rng.random(200_000); K = 10"
_MATRICES = "A = M = rng.random((600, 600)) + numpy.eye(600); B = A.T.copy(); V = A[0].copy()"
_TORCH_MATRICES = f"{_MATRICES}; A, B, M, V = map(torch.from_numpy, (A, B, M, V))"
_TABLE = """\
X = pandas.DataFrame(rng.random((100_000, 10))).add_prefix("c")
X["key"] = rng.integers(0, 2000, len(X))
"""
_FILLING = """\
ROWS, COLUMNS = numpy.divmod(rng.choice(10**6, 20_000, replace=False), 1000)
VALUES, SHAPE = rng.random(20_000), (1000, 1000)
def filled():
    SPARSE = scipy.sparse.lil_array(SHAPE)
    for I, J, V in zip(ROWS, COLUMNS, VALUES):
        SPARSE[I, J] = V
    return SPARSE
"""
_TEXTS = """\
X = [" ".join(f"w{it}" for it in text) for text in rng.integers(0, 5000, (1000, 50))]
VECTORIZER = sklearn.feature_extraction.text.CountVectorizer()
"""
_POINTS = "A, B = rng.random((2, 1500, 64))"
_PICTURE = "X = PIL.Image.fromarray(rng.integers(0, 255, (256, 256, 3), dtype='uint8'))"

# The first entry whose text is in the slow form applies.
_INPUTS = [
    ("Y[", "200,000 floats, 10 kept", f"{_FLOATS}; Y = X * 2"),
    ("ROWS, :", "600 by 600, 10 rows kept", f"{_MATRICES}; ROWS = numpy.arange(10)"),
    ("inv(numpy.diag", "600 by 600", _MATRICES),
    ("ones((1", "600 by 600", "N = 600; V = rng.random((N, 1))"),
    ("astype(T)", "200,000 floats, 10 kept", f"{_FLOATS}; T, I, J = 'float32', 10, 20"),
    ("arange(I, J)", "600 by 600, 100 rows kept", f"{_MATRICES}; X, I, J = A, 100, 200"),
    ("convolve", "50,000 samples, a filter of 8,000", "X = rng.random(50_000); V = X[:8000]"),
    ("torch.argsort", "200,000 floats, 10 kept", f"{_FLOATS}; X = torch.from_numpy(X)"),
    ("sorted(X", "200,000 floats, 10 kept", f"{_FLOATS}; X = X.tolist(); F = abs"),
    ("sort_values", "100,000 rows, 10 kept", f"{_TABLE}C = 'c0'; K = 10"),
    ("sort(X)[NUMBER]", "200,000 floats", f"{_FLOATS}; NUMBER = 1000"),
    ("sort(X)[0]", "200,000 floats", _FLOATS),
    ("sort(X)[-1]", "200,000 floats", _FLOATS),
    ("sort(X)", "200,000 floats, 10 kept", _FLOATS),
    ("any(", "200,000 flags", "ARRAY = numpy.zeros(200_000, bool)"),
    ("all(", "200,000 flags", "ARRAY = numpy.ones(200_000, bool)"),
    ("set(", "200,000 labels", "ARRAY = rng.integers(0, 100, 200_000)"),
    ("Counter", "200,000 labels", "ARRAY = rng.integers(0, 100, 200_000)"),
    ("statistics", "20,000 floats", "X = rng.random(20_000).tolist()"),
    ("sum(X, [])", "2,000 lists of 10", "X = rng.random((2000, 10)).tolist()"),
    ("torch.linalg.inv", "600 by 600, and a vector", f"{_TORCH_MATRICES}; B = V"),
    ("pinv", "3,000 by 200, and a vector", "A = rng.random((3000, 200)); B = rng.random(3000)"),
    ("linalg.inv", "600 by 600, and a vector", f"{_MATRICES}; B = V"),
    ("torch.diag", "600 by 600", _TORCH_MATRICES),
    ("torch.trace", "600 by 600", _TORCH_MATRICES),
    ("numpy.diag", "600 by 600", _MATRICES),
    ("numpy.trace", "600 by 600", _MATRICES),
    ("cosine", "1,500 points in 64 dimensions", _POINTS),
    ("cdist", "1,500 points in 64 dimensions", _POINTS),
    ("numpy.linalg.", "300 by 300, symmetric", "A = rng.random((300, 300)); A = A + A.T"),
    ("numpy.sum(A", "200,000 floats", "A = rng.random(200_000)"),
    ("ones_like", "600 by 600", f"{_MATRICES}; B = V"),
    ("einsum", "60 by 60, three times", "S = 'ij,jk,kl->il'; A, B, C = rng.random((3, 60, 60))"),
    ("power(X, 2)", "200,000 floats", "X = rng.random(200_000, 'float32')"),
    ("choice(LIST", "a list of 10,000", "LIST = list(range(10_000))"),
    ("range(N)", "10,000 numbers", "N = 10_000"),
    ("] * N", "10,000 numbers", "N = 10_000; NUMBER = 1"),
    ("getdata", "256 by 256 pixels", _PICTURE),
    ("numpy.eye", "64 labels of 3,000", "N = 3000; ARRAY = rng.integers(0, N, 64)"),
    ("torch.eye", "64 labels of 3,000", "N = 3000; ARRAY = torch.arange(64)"),
    ("numpy.where", "200,000 flags", "X = rng.random(200_000) > 0.5"),
    ("SPARSE", "20,000 entries", _FILLING),
    (
        "toarray",
        "2,000 by 2,000, 0.5% filled",
        "X = scipy.sparse.random_array((2000, 2000), density=0.005, format='csr', rng=rng)\n"
        "V = rng.random(2000); I, J = 10, 20",
    ),
    ("VECTORIZER", "1,000 texts of 50 words", _TEXTS),
    ("pandas.Series", "2,000 lists of 3", "X = pandas.Series(rng.random((2000, 3)).tolist())"),
    (
        "to_datetime",
        "500 dates",
        "X = pandas.Series(pandas.date_range('2020', periods=500).astype(str))",
    ),
    ("groupby", "100,000 rows in 2,000 groups", f"{_TABLE}K = 'key'"),
    ("len(X[", "100,000 rows, 11 columns", f"{_TABLE}X['key'] %= 4; C = 'key'; V = 1"),
    ("read_csv", "10,000 rows", f"{_TABLE}P = 'table.csv'; X[:10_000].to_csv(P)"),
    ("numpy.load", "16 MB", "P = 'array.npy'; numpy.save(P, rng.random(2_000_000))"),
    ("Image.open", "a JPEG of 256 by 256", f"{_PICTURE}; P = 'picture.jpg'; X.save(P)"),
    ("[NUMBER, Y]", "two floats", "NUMBER, Y = 0.5, 0.25"),
    ("stats.norm", "one float", "X, A, B = 0.5, 0.0, 2.0"),
    ("D.keys", "a dict of 1,000", "D = dict.fromkeys(range(1000)); X = 500"),
    ("LIST.pop", "emptying 50,000 items", "items = range(50_000)"),
    ("", "200,000 floats", _FLOATS),
]
# These two are steps of a loop, and are measured with it.
_WHOLE = {
    "SPARSE[I, J] = V": {"slow": "filled()"},
    "LIST.pop(0)": {
        "slow": "[LIST.pop(0) for LIST in [list(items)] for _ in items]",
        "fast": "[DEQUE.popleft() for DEQUE in [collections.deque(items)] for _ in items]",
    },
}


def case_of(twin):
    about, given = next((about, given) for text, about, given in _INPUTS if text in twin.slow)
    sides = {"slow": twin.slow, "fast": twin.fast} | _WHOLE.get(twin.slow, {})
    return {"about": about, "given": given, **sides}
