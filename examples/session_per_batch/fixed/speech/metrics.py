import functools

import tensorflow.compat.v1 as tf

from speech.data import to_sparse


@functools.lru_cache(maxsize=None)
def _build_edit_distance(normalize):
    graph = tf.Graph()
    with graph.as_default():
        hypothesis = tf.sparse_placeholder(tf.int32)
        reference = tf.sparse_placeholder(tf.int32)
        distance = tf.edit_distance(hypothesis, reference, normalize=normalize)
    return tf.Session(graph=graph), hypothesis, reference, distance


def edit_distance(hypotheses, references, normalize=True):
    """Return the Levenshtein distance of each hypothesis from its reference."""
    session, hypothesis, reference, distance = _build_edit_distance(normalize)
    feed = {hypothesis: to_sparse(hypotheses), reference: to_sparse(references)}
    return session.run(distance, feed_dict=feed)
