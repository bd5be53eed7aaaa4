"""Measure a linear classifier's accuracy with JAX."""

import jax
import jax.numpy as jnp

from data import CENTRES, sharded_batches


@jax.jit
def predict(weights, features):
    return jnp.argmax(features @ weights, axis=1)


class Accuracy:
    def __init__(self):
        self.correct = 0
        self.seen = 0

    def update(self, preds, labels):
        for pred, label in zip(preds, labels):
            self.correct += jnp.sum(pred == label)
            self.seen += len(label)

    def compute(self):
        return int(self.correct) / self.seen


def evaluate(batches):
    weights = jnp.asarray(CENTRES.T)
    metric = Accuracy()
    for features, labels in batches:
        metric.update([predict(weights, shard) for shard in features], labels)
    return metric.compute()


if __name__ == "__main__":
    print(f"accuracy: {evaluate(sharded_batches(300, seed=1)):.4f}")
