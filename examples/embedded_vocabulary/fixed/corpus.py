"""A generated vocabulary file, and documents written in its words."""

import random

VOCABULARY_SIZE = 150_000


def write_vocabulary(path):
    with open(path, "w") as file:
        file.writelines(f"word{number}\n" for number in range(VOCABULARY_SIZE))


def load_vocabulary(path):
    """Return each word's line number."""
    vocabulary = {}
    with open(path) as file:
        for number, line in enumerate(file):
            vocabulary[line.strip()] = number
    return vocabulary


def make_documents(count, seed):
    """Return texts in which about one word in ten is outside the vocabulary."""
    rng = random.Random(seed)
    known_and_unknown = VOCABULARY_SIZE * 11 // 10
    return [
        " ".join(f"word{rng.randrange(known_and_unknown)}" for _ in range(50)) for _ in range(count)
    ]
