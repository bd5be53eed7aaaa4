"""A frame classifier trained with connectionist temporal classification."""

import numpy as np
import tensorflow.compat.v1 as tf


class AcousticModel:
    def __init__(self, num_features, num_phonemes, learning_rate, seed):
        rng = np.random.RandomState(seed)
        num_classes = num_phonemes + 1  # The last class is CTC's blank.
        self.frames = tf.placeholder(tf.float32, [None, None, num_features])
        self.transcripts = tf.sparse_placeholder(tf.int32)

        weights = tf.Variable(0.1 * rng.randn(num_features, num_classes), dtype=tf.float32)
        bias = tf.Variable(tf.zeros([num_classes]))
        logits = tf.einsum("tbf,fc->tbc", self.frames, weights) + bias
        lengths = tf.fill(tf.shape(self.frames)[1:2], tf.shape(self.frames)[0])

        self.loss = tf.reduce_mean(tf.nn.ctc_loss(self.transcripts, logits, lengths))
        self.best_path = tf.argmax(logits, axis=2)
        self.train_op = tf.train.GradientDescentOptimizer(learning_rate).minimize(self.loss)
        self.blank = num_phonemes

    def decode(self, best_path):
        """Merge repeated labels and drop the blanks."""
        decoded = []
        for labels in best_path.T:
            changed = np.diff(labels, prepend=-1) != 0
            decoded.append(labels[changed & (labels != self.blank)])
        return decoded
