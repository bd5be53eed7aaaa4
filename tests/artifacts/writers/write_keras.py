"""Writes Keras archives and TensorFlow 2 SavedModels into the working directory."""

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

model = keras.Sequential([keras.Input([600]), keras.layers.Dense(600)])
model.save("ordinary.keras")
model.save_weights("ordinary.weights.h5")
model.save("ordinary.h5")
model.export("ordinary_saved_model")
function = tf.function(lambda inputs: model(inputs)).get_concrete_function(tf.zeros([1, 600]))
frozen = convert_variables_to_constants_v2(function).graph
tf.io.write_graph(frozen, ".", "frozen_function.pb", as_text=False)

words = [f"word{number}" for number in range(60_000)]
lookup = keras.layers.StringLookup(vocabulary=words, name="lookup")
for name in ("vocabulary.keras", "vocabulary.h5"):
    keras.Sequential([keras.Input([1], dtype="string"), lookup]).save(name)

table = np.ones((5000, 100), np.float32)
module = tf.Module()
module.embed = tf.function(
    lambda ids: tf.gather(tf.constant(table, name="table"), ids),
    input_signature=[tf.TensorSpec([None], tf.int32)],
)
tf.saved_model.save(module, "constant_saved_model")
