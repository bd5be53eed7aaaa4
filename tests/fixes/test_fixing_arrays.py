"""The fixes for slow calls, rows of tables, needless copies and work that does not change."""

from fix_cases import NUMPY, TORCH, Cases

CASES = Cases()

CASES.about("slow-call", NUMPY + "values = rng.randint(0, 99, 1200)\n")
CASES.fixed("a builtin", "print(2 * max(values - 1))\n", "2 * (values - 1).max()")
CASES.fixed(
    "a neighbour in the same module",
    """
    from numpy import linalg as la

    matrix = rng.rand(1200, 1200)
    print((la.inv(matrix) @ values).round(4).sum().round(2))
    """,
    "la.solve(matrix, values)",
)
CASES.fixed(
    "an import is added",
    "print(sorted(values.tolist(), key=lambda it: it % 7, reverse=True)[:3])\n",
    "import heapq",
    "heapq.nlargest(3, values.tolist(), key=lambda it: it % 7)",
)
CASES.fixed(
    "a bare generator",
    "print(sum(([it] * 2 for it in values.tolist()), []))\n",
    "itertools.chain.from_iterable(",
    safety="safe",
)
CASES.declined(
    "several statements",
    "order = sorted(values.tolist())\nprint(order[0])\n",
    "several statements",
)
CASES.declined(
    "a hidden builtin", "min = 3\nprint(sorted(values.tolist())[0], min)\n", "`min` is taken"
)

TABLE = NUMPY + (
    "import pandas as pd\n\n"
    'table = pd.DataFrame({"user": rng.randint(0, 9, 5000), "count": 1, "full name": "x"})\n'
    "seen = []\n"
)
CASES.about("table-loop", TABLE)
CASES.fixed(
    "labels and cells",
    """
    for label, row in table.iterrows():
        seen.append(label * row["user"] + 1)
    print(sum(seen))
    """,
    "for row in table.itertuples():",
    "seen.append(row.Index * row.user + 1)",
)
CASES.fixed(
    "cells alone",
    """
    for _, row in table[::2].iterrows():
        seen.append(row["user"])
    print(sum(seen))
    """,
    "table[::2].itertuples(index=False)",
)
for name, use, reason in (
    ("a column with a space", 'row["full name"]', "no name"),
    ("a column that a tuple's method hides", 'row["count"]', "no name"),
    ("a whole row", "row.tolist()", "as a Series"),
):
    CASES.declined(name, f"for _, row in table.iterrows():\n    seen.append({use})\n", reason)
CASES.declined(
    "the last row is read afterwards",
    'for _, row in table.iterrows():\n    seen.append(row["user"])\nprint(row)\n',
    "after the loop",
)

CASES.about("redundant-copy", NUMPY)
CASES.fixed(
    "a type",
    'print(np.zeros((200, 200)).astype("uint8").dtype)\n',
    'np.zeros((200, 200), dtype="uint8").dtype',
    safety="safe",
)
CASES.fixed(
    "a copy",
    """
    def energy(size):
        signal = rng.rand(size)
        return np.sum(signal.copy() ** 2)


    print(energy(20000))
    """,
    "np.sum(signal ** 2)",
)
CASES.fixed(
    "a conversion",
    "print(np.array(np.exp(rng.rand(20000))).sum())\n",
    "np.asarray(np.exp(",
)
CASES.about("redundant-copy", TORCH)
CASES.fixed(
    "a tensor's type",
    "print(torch.ones(200, 200).bool().dtype)\n",
    "torch.ones(200, 200, dtype=torch.bool).dtype",
    safety="safe",
)

CASES.about("invariant-work", NUMPY + "spread = np.cov(rng.rand(40, 900))\n")
CASES.fixed(
    "a statement",
    """
    for point in rng.rand(300, 40):
        precision = np.linalg.inv(spread)
        print(round(point @ precision @ point, 6))
    """,
    "precision = np.linalg.inv(spread)\nfor point",
)
CASES.fixed(
    "a part of one",
    """
    for point in rng.rand(300, 40):
        print(round((np.linalg.cholesky(spread) * point).sum(), 6))
    """,
    "spread_cholesky = np.linalg.cholesky(spread)\nfor point",
)
CASES.declined(
    "only some rounds",
    """
    for point in rng.rand(300, 40):
        if point[0] > 2:
            print(np.linalg.cholesky(spread) * point)
    """,
    "not every round",
)


def test_the_fix_keeps_the_results(fixed_case, assert_fixed):
    assert_fixed(fixed_case)


def test_a_failed_precondition_leaves_advice_only(declined_case, assert_declined):
    assert_declined(declined_case)
