"""Turn documents into word numbers, in a pool of workers."""

import argparse
import multiprocessing
import os
import tempfile

from corpus import load_vocabulary, make_documents, write_vocabulary


def encode(document, vocabulary):
    return [vocabulary.get(word, -1) for word in document.split()]


def encode_all(documents, vocabulary_path):
    vocabulary = load_vocabulary(vocabulary_path)
    with multiprocessing.Pool(2) as pool:
        tasks = [pool.apply_async(encode, (document, vocabulary)) for document in documents]
        return [task.get() for task in tasks]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        vocabulary_path = os.path.join(folder, "vocabulary.txt")
        write_vocabulary(vocabulary_path)
        encoded = encode_all(make_documents(args.documents, seed=0), vocabulary_path)

    print("unknown words:", sum(ids.count(-1) for ids in encoded))
    print("sum of word numbers:", sum(sum(ids) for ids in encoded))


if __name__ == "__main__":
    main()
