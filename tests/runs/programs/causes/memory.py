"""Each job wastes memory on the line that names a cause. One that names none needs its memory."""

# ruff: noqa: B019
import functools
import sys
import time

import numpy as np

rng = np.random.default_rng(0)


def broadcast_then_summed():
    points = rng.random((900, 64))
    distances = ((points[:, None] - points[None]) ** 2).sum(-1)  # oversized-temporary
    print(distances.mean())


def one_hot_made_dense():
    labels = rng.integers(0, 2000, 25_000)
    targets = np.eye(2000)[labels]  # oversized-temporary
    print(np.sqrt(targets.sum(0)).mean())


def pairwise_for_the_nearest():
    points = rng.random((7000, 8))
    similarities = points @ points.T  # oversized-temporary
    print(similarities.argmax(1).mean())


def views_keep_their_arrays():
    firsts = []
    for _ in range(50):
        recording = rng.random((1000, 1000))
        firsts.append(recording[0])  # memory-growth
    print(np.mean(firsts))


def history_of_which_one_is_read():
    states = [np.zeros((1000, 1000))]
    for _ in range(50):
        states.append(states[-1] + rng.random((1000, 1000)))  # memory-growth
    print(states[-1].mean())


class Recording:
    def __init__(self):
        self.samples = rng.random(1_000_000)

    @functools.cache  # memory-growth
    def level(self):
        return float(np.sort(self.samples)[len(self.samples) // 2])


def cache_keeps_its_objects():
    levels = []
    for _ in range(50):
        levels.append(Recording().level())


class Voice:
    @functools.cache  # memory-growth
    def noise(self):
        return rng.standard_normal(2_000_000)


def cache_filled_by_the_only_slow_line():
    return [Voice().noise()[0] for _ in range(30)]


def closest_of(points):
    return (points @ points.T).argmax(1)  # oversized-temporary


def temporary_of_a_helper_in_a_loop():
    for _ in range(12):
        closest_of(rng.random((6000, 8)))


def gathered_then_joined():
    parts = [rng.random((1000, 1000), dtype=np.float32) for _ in range(50)]
    whole = np.concatenate(parts, dtype=float)  # needless-copy oversized-temporary
    time.sleep(0.05)
    print(whole.mean())


def honest_data_set():
    rows = rng.random((40_000, 1000))
    weights = np.ones(1000)
    for _ in range(20):
        weights = rows.T @ np.tanh(rows @ weights) / len(rows)


def honest_collection():
    recordings = []
    for _ in range(40):
        recordings.append(rng.random((1000, 1000)))
    for recording in recordings:
        np.tanh(recording).sum()


def honest_buffer():
    buffer = np.zeros((40, 1000, 1000))
    for position in range(40):
        buffer[position] = rng.random((1000, 1000))
    print(buffer.mean())


globals()[sys.argv[1]]()
