"""Uses graphs and sessions, in TensorFlow 1.15 or 2."""

import tempfile

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
tf.set_random_seed(0)
table = tf.constant(np.ones((100, 1000), np.float32))  # embedded 1
weight = tf.Variable(tf.random_normal([]))
update = weight.assign_add(table[0, 0])
saver = tf.train.Saver()
initializer = tf.global_variables_initializer()
with tf.Session() as session, tempfile.TemporaryDirectory() as folder:  # session 1
    print(isinstance(session, tf.Session), type(session).__name__)
    session.run(initializer)
    for _ in range(10):
        print(session.run(update))
    for _ in range(2):
        print(session.run(tf.identity(table)).shape)  # graph-growth 2
    path = saver.save(session, folder + "/model")  # save 1
    saver.restore(session, path)  # load 1
    try:
        session.run("missing:0")
    except ValueError as error:
        print(type(error).__name__)
