"""A generated road network, and the traffic that spreads over it."""

import numpy as np


def make_roads(num_nodes, seed):
    """Return both ends and the capacity of each road; a junction meets its next three."""
    rng = np.random.RandomState(seed)
    sources = np.repeat(np.arange(num_nodes), 3)
    targets = (sources + np.tile([1, 2, 3], num_nodes)) % num_nodes
    return sources, targets, rng.randint(1, 9, size=len(sources)).astype(np.float64)


def make_adjacency(num_nodes, seed):
    sources, targets, capacities = make_roads(num_nodes, seed)
    adjacency = np.zeros((num_nodes, num_nodes))
    adjacency[sources, targets] = capacities
    adjacency[targets, sources] = capacities
    return adjacency


def traffic_batches(num_nodes, history, count, seed):
    """Yield the last `history` readings at every junction, and the next one."""
    rng = np.random.RandomState(seed)
    position = np.arange(num_nodes)
    for _ in range(count):
        moments = rng.uniform(0, 100) + np.arange(history + 1)
        readings = np.sin(0.3 * position + 0.4 * moments[:, None]).astype(np.float32)
        yield readings[:-1], readings[-1]
