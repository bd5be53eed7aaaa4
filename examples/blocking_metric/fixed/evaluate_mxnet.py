"""Measure a linear classifier's accuracy with MXNet."""

import mxnet as mx

from data import CENTRES, sharded_batches


class Accuracy(mx.metric.EvalMetric):
    def __init__(self):
        super().__init__("accuracy")

    def update(self, labels, preds):
        correct = []
        for label, pred in zip(labels, preds):
            hits = mx.nd.argmax(pred, axis=1) == label
            correct.append(hits.sum())
            self.num_inst += label.size
        self.sum_metric += mx.nd.add_n(*correct).asscalar()


def evaluate(batches):
    weights = mx.nd.array(CENTRES.T)
    metric = Accuracy()
    for features, labels in batches:
        preds = [mx.nd.dot(mx.nd.array(shard), weights) for shard in features]
        metric.update([mx.nd.array(shard) for shard in labels], preds)
    _, accuracy = metric.get()
    return accuracy


if __name__ == "__main__":
    print(f"accuracy: {evaluate(sharded_batches(300, seed=1)):.4f}")
