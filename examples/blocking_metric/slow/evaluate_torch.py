"""Measure a linear classifier's accuracy with PyTorch."""

import torch

from data import CENTRES, sharded_batches


class Accuracy:
    def __init__(self):
        self.correct = 0
        self.seen = 0

    def update(self, preds, labels):
        for pred, label in zip(preds, labels):
            hits = pred.argmax(dim=1) == label
            self.correct += hits.sum().item()
            self.seen += len(label)

    def compute(self):
        return self.correct / self.seen


@torch.no_grad()
def evaluate(batches):
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    weights = torch.from_numpy(CENTRES.T).to(device)
    metric = Accuracy()
    for features, labels in batches:
        preds = [torch.from_numpy(shard).to(device) @ weights for shard in features]
        metric.update(preds, [torch.from_numpy(shard).to(device) for shard in labels])
    return metric.compute()


if __name__ == "__main__":
    print(f"accuracy: {evaluate(sharded_batches(300, seed=1)):.4f}")
