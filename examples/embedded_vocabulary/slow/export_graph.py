"""Build a graph that turns words into numbers, save it, and try it on a few documents."""

import argparse
import os
import tempfile

import tensorflow.compat.v1 as tf

from corpus import load_vocabulary, make_documents, write_vocabulary


def build_table(vocabulary_path):
    vocabulary = load_vocabulary(vocabulary_path)
    words = tf.constant(list(vocabulary), name="vocabulary")
    numbers = tf.range(len(vocabulary), dtype=tf.int64)
    initializer = tf.lookup.KeyValueTensorInitializer(words, numbers)
    return tf.lookup.StaticHashTable(initializer, default_value=-1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", help="keep the graph and the vocabulary in this folder")
    args = parser.parse_args()

    tf.disable_eager_execution()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.output or scratch
        os.makedirs(folder, exist_ok=True)
        vocabulary_path = os.path.join(folder, "vocabulary.txt")
        write_vocabulary(vocabulary_path)

        words = tf.placeholder(tf.string, [None], name="words")
        lookup = build_table(vocabulary_path).lookup(words)
        with tf.Session() as session:
            session.run(tf.tables_initializer())
            tf.train.write_graph(session.graph, folder, "encoder.pb", as_text=False)
            text = " ".join(make_documents(100, seed=0))
            ids = session.run(lookup, feed_dict={words: text.split()})

    print("unknown words:", (ids == -1).sum())
    print("sum of word numbers:", ids.sum())


if __name__ == "__main__":
    main()
