"""An LSTM whose gates are Chebyshev graph convolutions."""

import numpy as np
import scipy.sparse
import tensorflow.compat.v1 as tf


def rescaled_laplacian(weights):
    """Return the normalised Laplacian, shifted so that its spectrum lies in [-1, 1]."""
    inverse_root = scipy.sparse.diags(np.asarray(weights.sum(axis=1)).ravel() ** -0.5)
    shifted = (-inverse_root @ weights @ inverse_root).tocoo()
    indices = np.column_stack([shifted.row, shifted.col])
    return tf.sparse.reorder(
        tf.SparseTensor(indices, shifted.data.astype(np.float32), shifted.shape)
    )


def chebyshev_basis(laplacian, signal, order):
    terms = [signal, tf.sparse.sparse_dense_matmul(laplacian, signal)]
    for _ in range(2, order):
        terms.append(2 * tf.sparse.sparse_dense_matmul(laplacian, terms[-1]) - terms[-2])
    return tf.concat(terms, axis=1)


class GraphConvLSTM:
    def __init__(self, weights, history, hidden_size=2, order=3, learning_rate=0.05, seed=0):
        rng = np.random.RandomState(seed)
        num_nodes = weights.shape[0]
        laplacian = rescaled_laplacian(weights)
        self.readings = tf.placeholder(tf.float32, [history, num_nodes])
        self.target = tf.placeholder(tf.float32, [num_nodes])

        kernel_shape = (order * (1 + hidden_size), 4 * hidden_size)
        kernel = tf.Variable(0.3 * rng.randn(*kernel_shape), dtype=tf.float32, name="kernel")
        readout = tf.Variable(0.3 * rng.randn(hidden_size, 1), dtype=tf.float32, name="readout")

        hidden = cell = tf.zeros([num_nodes, hidden_size])
        for reading in tf.unstack(self.readings):
            signal = tf.concat([reading[:, None], hidden], axis=1)
            gates = tf.matmul(chebyshev_basis(laplacian, signal, order), kernel)
            admit, forget, emit, candidate = tf.split(gates, 4, axis=1)
            cell = tf.sigmoid(forget) * cell + tf.sigmoid(admit) * tf.tanh(candidate)
            hidden = tf.sigmoid(emit) * tf.tanh(cell)

        prediction = tf.matmul(hidden, readout)[:, 0]
        self.loss = tf.reduce_mean(tf.square(prediction - self.target))
        self.global_step = tf.train.get_or_create_global_step()
        optimizer = tf.train.AdamOptimizer(learning_rate)
        self.train_op = optimizer.minimize(self.loss, global_step=self.global_step)
        self.summary = tf.summary.scalar("loss", self.loss)
