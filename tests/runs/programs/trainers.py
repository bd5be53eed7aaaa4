"""Trainers that own the loop. Each job takes the name of the option that it sets badly."""

import os
import sys
import time

import numpy as np

rng = np.random.default_rng(0)


def hugging_face(waste):
    import torch
    import transformers

    torch.set_num_threads(1)
    width = 128 if waste == "padding" else 12

    def examples(count):
        tokens = np.zeros((count, width), dtype=np.int64)
        tokens[:, :12] = rng.integers(1, 1000, (count, 12))
        return [{"input_ids": it, "attention_mask": (it > 0) * 1, "labels": 0} for it in tokens]

    def collate(rows):
        time.sleep(0.05 * (waste == "input"))
        return transformers.default_data_collator(rows)

    sizes = {"hidden_size": 96, "intermediate_size": 256, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=1000, num_hidden_layers=2, **sizes)
    arguments = transformers.TrainingArguments(
        "out",
        max_steps=40,
        eval_strategy="steps",
        eval_steps=2 if waste == "evaluation" else 40,  # evaluation in hugging_face
        save_steps=1 if waste == "saving" else 40,  # saving in hugging_face
        report_to=[],
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(
        transformers.BertForSequenceClassification(config),
        arguments,
        data_collator=collate,
        train_dataset=examples(320),
        eval_dataset=examples(160 if waste == "evaluation" else 16),
    )
    trainer.train()  # the call of hugging_face


def gathered_logits(waste):
    import transformers

    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 1, "n_positions": 64}
    rows = [{"input_ids": it, "labels": it} for it in rng.integers(1, 1000, (96, 64))]
    trainer = transformers.Trainer(
        transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=20_000, **sizes)),
        transformers.TrainingArguments("out", report_to=[], disable_tqdm=True),
        compute_metrics=lambda made: {"count": len(made.predictions)},
    )
    print(trainer.evaluate(rows)["eval_count"])


def lightning(waste):
    import lightning as pl
    import torch

    torch.set_num_threads(1)

    class Model(pl.LightningModule):
        def __init__(self):
            super().__init__()
            width = 16 if waste == "anomaly" else 384
            self.layers = torch.nn.Sequential(
                torch.nn.Linear(384, width), *(torch.nn.Linear(width, width) for _ in range(6))
            )

        def training_step(self, batch, index):
            return self.layers(batch).square().mean()

        def validation_step(self, batch, index):
            self.layers(batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.01)

    def loader(batches):
        return torch.utils.data.DataLoader(torch.rand(batches, 128, 384), batch_size=None)

    trainer = pl.Trainer(
        max_epochs=2,
        val_check_interval=2 if waste == "evaluation" else 1.0,  # evaluation in lightning
        detect_anomaly=waste == "anomaly",  # anomaly in lightning
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Model(), loader(45), loader(12))  # the call of lightning


def keras(waste):
    os.environ["KERAS_BACKEND"] = "tensorflow"
    import keras
    import tensorflow as tf

    def batches():
        for _ in range(50):
            time.sleep(0.06 * (waste == "input"))
            yield rng.random((256, 512), np.float32), np.zeros((256, 1), np.float32)

    shapes = (tf.TensorSpec((256, 512)), tf.TensorSpec((256, 1)))
    of_unknown_length = tf.data.Dataset.from_generator(batches, output_signature=shapes)
    layers = [keras.layers.Dense(it) for it in (512, 512, 1)]
    model = keras.Sequential([keras.Input((512,)), *layers])
    model.compile("sgd", "mse")
    checkpoint = keras.callbacks.ModelCheckpoint(
        "model.keras",
        save_freq=2 if waste == "saving" else "epoch",  # saving in keras
    )
    held_out = np.zeros((16_000 if waste == "evaluation" else 64, 512), np.float32)
    options = {"epochs": 4, "verbose": 0, "callbacks": [checkpoint], "shuffle": False}
    model.fit(  # the call of keras
        of_unknown_length,
        validation_data=(held_out, held_out[:, :1]),
        validation_batch_size=16,  # evaluation in keras
        **options,
    )


globals()[sys.argv[1]](sys.argv[2])
