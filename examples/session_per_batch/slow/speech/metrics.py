import tensorflow.compat.v1 as tf

from speech.data import to_sparse


def edit_distance(hypotheses, references, normalize=True):
    """Return the Levenshtein distance of each hypothesis from its reference."""
    graph = tf.Graph()
    with graph.as_default():
        hypothesis = tf.sparse_placeholder(tf.int32)
        reference = tf.sparse_placeholder(tf.int32)
        distance = tf.edit_distance(hypothesis, reference, normalize=normalize)

    with tf.Session(graph=graph) as session:
        feed = {hypothesis: to_sparse(hypotheses), reference: to_sparse(references)}
        return session.run(distance, feed_dict=feed)
