"""Build a graph that turns words into numbers, save it, and try it on a few documents."""

import argparse
import os
import tempfile

import tensorflow.compat.v1 as tf

from corpus import make_documents, write_vocabulary


def build_table(vocabulary_path):
    initializer = tf.lookup.TextFileInitializer(
        vocabulary_path,
        key_dtype=tf.string,
        key_index=tf.lookup.TextFileIndex.WHOLE_LINE,
        value_dtype=tf.int64,
        value_index=tf.lookup.TextFileIndex.LINE_NUMBER,
    )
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
