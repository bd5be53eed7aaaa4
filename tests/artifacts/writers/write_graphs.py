"""Writes graph-mode files into the working directory, on TensorFlow 1.15 or 2."""

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()


def write(name, graph):
    tf.train.write_graph(graph, ".", name, as_text=False)


def network(layers, width):
    hidden = tf.placeholder(tf.float32, [None, width], name="inputs")
    for number in range(layers):
        kernel = tf.get_variable(f"layer_{number}/kernel", [width, width])
        hidden = tf.nn.relu(tf.matmul(hidden, kernel))
    return tf.identity(hidden, name="outputs")


with tf.Graph().as_default() as graph, tf.Session() as session:
    tf.train.AdamOptimizer().minimize(tf.reduce_sum(network(layers=2, width=600)))
    session.run(tf.global_variables_initializer())
    write("ordinary.pb", graph)
    tf.train.Saver().export_meta_graph("ordinary.meta")
    definition = graph.as_graph_def()
    write(
        "frozen.pb", tf.graph_util.convert_variables_to_constants(session, definition, ["outputs"])
    )

with tf.Graph().as_default() as graph:
    network(layers=510, width=1)
    tf.train.Saver()
    write("deep.pb", graph)

with tf.Graph().as_default() as graph:
    network(layers=1, width=2)
    write("small.pb", graph)
    tf.train.export_meta_graph("small.meta")
    tf.train.write_graph(graph, ".", "small.pbtxt")
    with tf.name_scope("embedding"):
        tf.gather(tf.constant(np.ones((5000, 100), np.float32)), [0])
    write("constant.pb", graph)
    tf.train.export_meta_graph("constant.meta")

with tf.Graph().as_default() as graph:
    tf.constant([f"word{number}" for number in range(150_000)], name="vocabulary")
    write("strings.pb", graph)

with tf.Graph().as_default() as graph:
    outputs = network(layers=2, width=2)
    for _ in range(600):
        tf.argmax(outputs, axis=1)
    write("grown.pb", graph)

with tf.Graph().as_default() as graph:
    tf.constant(np.arange(9_000_000), name="samples")
    write("past_old_limit.pb", graph)
