"""Train a graph-convolutional LSTM to forecast traffic on a road network."""

import argparse
import tempfile

import tensorflow.compat.v1 as tf

from data import make_adjacency, traffic_batches
from trainer import Trainer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=4000)
    parser.add_argument("--history", type=int, default=3)
    parser.add_argument("--steps", type=int, default=150)
    args = parser.parse_args()

    tf.disable_eager_execution()
    adjacency = make_adjacency(args.nodes, seed=0)
    with tempfile.TemporaryDirectory() as log_dir:
        trainer = Trainer(adjacency, args.history, log_dir)
        trainer.train(traffic_batches(args.nodes, args.history, args.steps, seed=1))
        trainer.finish()


if __name__ == "__main__":
    main()
