"""Small TensorFlow and Keras jobs, chosen by name."""

import sys

import numpy as np
import tensorflow as tf


def retracing():
    def scale(values, rate):
        return values * rate

    compiled = vars(tf)["FUNCTION".lower()](scale)
    for step in range(20):
        compiled(tf.ones(3), 0.123456 + step)  # stall of retracing


def wrapping_again():
    def double(values):
        return 2 * values

    for _ in range(20):
        vars(tf)["FUNCTION".lower()](double)(tf.ones(3))  # stall of wrapping_again


def predicting():
    import keras

    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    for row in np.ones((12, 1, 3)):
        getattr(model, "PREDICT".lower())(row, verbose=0)  # stall of predicting


def growing():
    v1 = tf.compat.v1
    v1.disable_eager_execution()
    weight = v1.Variable(0.0)
    with v1.Session() as session:
        session.run(weight.initializer)
        for step in range(60):
            update = getattr(weight, "ASSIGN".lower())(step)  # stall of growing
            session.run(update)


def embedding():
    tf.compat.v1.disable_eager_execution()
    tf.constant(np.ones(5_000_000, np.float32))  # stall of embedding


if __name__ == "__main__":
    globals()[sys.argv[1]]()
