"""Build a text classifier that carries its own vocabulary, and save it as TorchScript."""

import argparse
from typing import Dict, List

import torch

VOCABULARY_SIZE = 60_000


class TextClassifier(torch.nn.Module):
    vocabulary: Dict[str, int]

    def __init__(self, vocabulary, num_classes):
        super().__init__()
        self.vocabulary = vocabulary
        self.embedding = torch.nn.Embedding(len(vocabulary), 4)
        self.output = torch.nn.Linear(4, num_classes)

    def forward(self, words: List[str]) -> torch.Tensor:
        ids = torch.tensor([self.vocabulary.get(word, 0) for word in words])
        return self.output(self.embedding(ids).mean(dim=0, keepdim=True))


def export(path, vocabulary_size=VOCABULARY_SIZE):
    torch.manual_seed(0)
    vocabulary = {f"word{number}": number for number in range(vocabulary_size)}
    model = TextClassifier(vocabulary, num_classes=5).eval()
    torch.jit.save(torch.jit.script(model), path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--words", type=int, default=VOCABULARY_SIZE)
    args = parser.parse_args()
    export(args.path, args.words)
