"""Uses TensorFlow 2 and Keras in the ways that a wrapper could disturb."""

import inspect
import pickle
import tempfile

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal([4, 3])
print(x)  # read 1
print(x.numpy().sum(), float(x[0, 0]))  # read 2
print(pickle.loads(pickle.dumps(x)).shape)  # unchecked
TABLE = np.ones((100, 1000), np.float32)


@tf.function
def scale(t, factor):
    table = tf.constant(TABLE)  # embedded 3
    for row in tf.data.Dataset.from_tensor_slices(t):
        t += tf.reduce_sum(row)
    if tf.reduce_sum(t) > 0:
        t = -t
    return t * factor * table[0, 0]


results = [scale(x, factor) for factor in (1, 2, 3, 3)]  # compile 3
print(scale.experimental_get_tracing_count(), np.sum(results[-1].numpy()))  # read 1
for batch in tf.data.Dataset.range(6).batch(2):
    print(batch.shape)

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
inputs = np.random.rand(40, 3)
print(model.fit(inputs, inputs[:, 0], batch_size=4, epochs=2, verbose=0).history)
print(model.predict(inputs[:2], verbose=0))  # predict 1
print(model.predict(inputs, verbose=0).shape)
with tempfile.TemporaryDirectory() as folder:
    model.save(f"{folder}/model.keras")  # save 1
    print(keras.models.load_model(f"{folder}/model.keras").count_params())  # load 1
    module = tf.Module()
    module.weight = tf.Variable(1.0)
    tf.saved_model.save(module, folder)  # save 1
    tf.saved_model.load(folder)  # load 1
    path = tf.train.Checkpoint(module).save(f"{folder}/checkpoint")  # save 1
    tf.train.Checkpoint(module).restore(path)  # load 1
print(inspect.signature(tf.saved_model.load))
