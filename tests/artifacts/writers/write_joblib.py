"""Writes joblib dumps into the working directory."""

import joblib
import numpy as np
from sklearn.ensemble import GradientBoostingRegressor

rows = np.random.default_rng(0).random((50, 3))
small = {
    "weights": np.asfortranarray(np.ones((30, 7), "float32")),
    "words": np.array(["one", "three"]),
    "days": np.arange(3).astype("datetime64[D]"),
    "objects": np.array([{"a": 1}, None, np.ones(2)], dtype=object),
    "mixed": np.zeros(2, [("number", "i4"), ("thing", "O")]),
    "none": np.zeros((0, 4)),
    "trees": GradientBoostingRegressor(n_estimators=2).fit(rows, rows[:, 0]),
    "last": np.ones(5, bool),
}
for protocol in range(6):
    joblib.dump(small, f"small{protocol}.joblib", protocol=protocol)
vocabulary = {f"word{number}": number for number in range(30_000)}
model = {"weights": np.ones((600, 600)), "vocab": vocabulary}
for method in ("zlib", "gzip", "bz2", "xz", "lzma"):
    joblib.dump(model, f"model.{method}", compress=(method, 1))
