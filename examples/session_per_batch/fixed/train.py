"""Train a phoneme recogniser and report its error rate after each epoch."""

import argparse

import numpy as np
import tensorflow.compat.v1 as tf

from speech import (
    NUM_FEATURES,
    NUM_PHONEMES,
    AcousticModel,
    edit_distance,
    make_batches,
    to_sparse,
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--batches", type=int, default=400)
    args = parser.parse_args()

    tf.disable_eager_execution()
    batches = make_batches(args.batches, batch_size=4, seed=0)
    model = AcousticModel(NUM_FEATURES, NUM_PHONEMES, learning_rate=0.005, seed=1)

    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for epoch in range(args.epochs):
            losses, error_rates = [], []
            for frames, transcripts in batches:
                feed = {model.frames: frames, model.transcripts: to_sparse(transcripts)}
                _, loss, best_path = session.run(
                    [model.train_op, model.loss, model.best_path], feed_dict=feed
                )
                losses.append(loss)
                error_rates.append(edit_distance(model.decode(best_path), transcripts).mean())
            print(f"epoch {epoch}: loss {np.mean(losses):.3f}, errors {np.mean(error_rates):.3f}")


if __name__ == "__main__":
    main()
