"""Answer a queue of classification requests and summarise the answers."""

import argparse
import os
import random
import tempfile

import torch

from classifier import classify
from export import VOCABULARY_SIZE, export


def make_requests(count, seed):
    rng = random.Random(seed)
    return [
        " ".join(f"word{rng.randrange(VOCABULARY_SIZE)}" for _ in range(3)) for _ in range(count)
    ]


def answer_all(model_path, requests):
    answers = []
    for request in requests:
        probabilities = classify(model_path, request)
        answers.append(probabilities)
    return torch.cat(answers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=300)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        model_path = os.path.join(folder, "classifier.pt")
        export(model_path)
        answers = answer_all(model_path, make_requests(args.requests, seed=1))

    print("requests per class:", answers.argmax(dim=1).bincount(minlength=5).tolist())
    print(f"mean confidence: {answers.max(dim=1).values.mean():.4f}")


if __name__ == "__main__":
    main()
