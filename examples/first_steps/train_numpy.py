"""Trains a linear classifier on the same data, with NumPy alone."""

import numpy as np

from data import CLASSES, LENGTH, Recordings

recordings = Recordings()
weights = np.zeros((LENGTH, CLASSES))
for start in range(0, len(recordings), 32):
    batch = [recordings[index] for index in range(start, start + 32)]
    waves, labels = map(np.array, zip(*batch))
    scores = np.exp(waves @ weights)
    chances = scores / scores.sum(axis=1, keepdims=True)
    weights -= 0.002 * waves.T @ (chances - np.eye(CLASSES)[labels])
print(f"loss {-np.log(chances[np.arange(32), labels]).mean():.4f}")
