"""Run pairs of expressions in turn, and compare their times and results.

Runs in the frameworks' interpreter. Standard input has the cases of `twin_inputs.py`, as JSON.
"""

import contextlib
import json
import sys
import tempfile
import timeit

import numpy
import scipy.sparse
from twin_inputs import IMPORTS

SHORTEST_ROUND = 0.02


def plain(value):
    if scipy.sparse.issparse(value):
        return value.toarray()
    if isinstance(value, set | dict):
        return numpy.array(sorted(value.items() if isinstance(value, dict) else value))
    return numpy.asarray(value)


def is_same(one, other):
    one, other = plain(one), plain(other)
    if one.shape != other.shape:
        return False
    if one.dtype.kind in "fc":
        return bool(numpy.allclose(one, other, rtol=1e-7, atol=1e-9))
    return bool((one == other).all())


def run(case, repeats):
    names = {}
    exec(IMPORTS + case["given"], names)
    sides = [eval(f"lambda: {case[side]}", names) for side in ("slow", "fast")]
    results = []
    for side in sides:
        numpy.random.seed(0)
        results.append(side())
    counts = [int(SHORTEST_ROUND / timeit.timeit(it, number=1)) + 1 for it in sides if repeats]
    ratios = []
    for _ in range(repeats):
        slow, fast = (timeit.timeit(it, number=n) / n for it, n in zip(sides, counts, strict=True))
        ratios.append(slow / fast)
    return {"is_same": is_same(*results), "ratios": ratios}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        json.dump([run(case, int(sys.argv[1])) for case in json.load(sys.stdin)], sys.stdout)
