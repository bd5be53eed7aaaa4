import os

import scipy.sparse
import tensorflow.compat.v1 as tf

from model import GraphConvLSTM

LOG_EVERY = 25


class Trainer:
    def __init__(self, adjacency, history, log_dir):
        scaled = adjacency / adjacency.max()
        weights = scipy.sparse.csr_matrix(scaled)
        self.model = GraphConvLSTM(weights, history)

        self.checkpoint_path = os.path.join(log_dir, "model.ckpt")
        self.saver = tf.train.Saver(max_to_keep=2)
        self.weights_saver = tf.train.Saver(tf.trainable_variables())
        self.summary_writer = tf.summary.FileWriter(log_dir)

        supervisor = tf.train.Supervisor(
            logdir=log_dir,
            saver=self.saver,
            summary_op=None,
            summary_writer=self.summary_writer,
            save_model_secs=0,
            global_step=self.model.global_step,
        )
        gpu_options = tf.GPUOptions(per_process_gpu_memory_fraction=0.5, allow_growth=True)
        config = tf.ConfigProto(allow_soft_placement=True, gpu_options=gpu_options)
        self.session = supervisor.prepare_or_wait_for_session(
            config=config, start_standard_services=False
        )

    def train(self, batches):
        model = self.model
        for step, (readings, target) in enumerate(batches, start=1):
            _, loss, summary = self.session.run(
                [model.train_op, model.loss, model.summary],
                feed_dict={model.readings: readings, model.target: target},
            )
            self.saver.save(self.session, self.checkpoint_path, global_step=step)
            if step % LOG_EVERY == 0:
                self.summary_writer.add_summary(summary, step)
                self.summary_writer.flush()
                print(f"step {step}: loss {loss:.3f}")

    def finish(self):
        self.weights_saver.save(self.session, self.checkpoint_path + "-final")
        self.summary_writer.close()
        self.session.close()
