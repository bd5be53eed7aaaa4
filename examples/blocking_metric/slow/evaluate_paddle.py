"""Measure a linear classifier's accuracy with PaddlePaddle."""

import paddle

from data import CENTRES, sharded_batches


class Accuracy(paddle.metric.Metric):
    def __init__(self):
        super().__init__()
        self.reset()

    def name(self):
        return "accuracy"

    def reset(self):
        self.correct = 0
        self.seen = 0

    def update(self, preds, labels):
        for pred, label in zip(preds, labels):
            hits = paddle.argmax(pred, axis=1) == label
            self.correct += hits.sum().item()
            self.seen += label.shape[0]

    def accumulate(self):
        return self.correct / self.seen


def evaluate(batches):
    weights = paddle.to_tensor(CENTRES.T)
    metric = Accuracy()
    for features, labels in batches:
        preds = [paddle.matmul(paddle.to_tensor(shard), weights) for shard in features]
        metric.update(preds, [paddle.to_tensor(shard) for shard in labels])
    return metric.accumulate()


if __name__ == "__main__":
    print(f"accuracy: {evaluate(sharded_batches(300, seed=1)):.4f}")
