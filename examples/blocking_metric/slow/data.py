"""A generated classification task, each batch cut into one shard per device."""

import numpy as np

NUM_FEATURES = 16
NUM_CLASSES = 4
NUM_SHARDS = 8
SHARD_SIZE = 16

CENTRES = np.random.RandomState(0).randn(NUM_CLASSES, NUM_FEATURES).astype(np.float32)


def sharded_batches(count, seed):
    """Yield a list of feature arrays and a list of label arrays."""
    rng = np.random.RandomState(seed)
    for _ in range(count):
        labels = rng.randint(NUM_CLASSES, size=(NUM_SHARDS, SHARD_SIZE))
        noise = rng.randn(NUM_SHARDS, SHARD_SIZE, NUM_FEATURES).astype(np.float32)
        yield list(CENTRES[labels] + 2 * noise), list(labels)
