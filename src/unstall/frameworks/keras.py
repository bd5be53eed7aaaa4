"""Keras, on its own or inside TensorFlow."""

from unstall.frameworks.schema import Framework, Hook, Trait, under

MODEL = "keras.Model"

FACTS = Framework(
    name="Keras",
    roots=("keras", "tf_keras"),
    aliases={
        "tensorflow.keras": "keras",
        "tensorflow.python.keras": "keras",
        "tensorflow.contrib.keras": "keras",
        "keras_core": "keras",
        "tf_keras": "keras",
    },
    tensor="tensorflow.Tensor",
    returns={
        MODEL: [
            *under("keras.**", "Model Sequential load_model model_from_json model_from_yaml"),
            "keras.models.clone_model",
            "keras.applications.<class>",
        ],
        "keras.Layer": ["keras.layers.<class>", "keras.losses.<class>"],
        "numpy.ndarray": under(MODEL, "predict predict_on_batch predict_classes"),
        "keras.utils.Sequence": ["keras.**.Sequence", "keras.**.PyDataset"],
    },
    traits={
        Trait.MODEL: [MODEL, "keras.Layer"],
        Trait.LOADER: ["keras.utils.Sequence"],
        Trait.LOADS_MODEL: ["keras.**.load_model", *under("**", "load_weights from_preset")],
        Trait.MAY_LOAD: ["keras.applications.<class>"],
        Trait.PREDICTS_DATASET: under(MODEL, "predict predict_classes predict_proba"),
        Trait.SAVES: [*under(MODEL, "save save_weights"), "keras.**.save_model"],
        Trait.TRAINS: under(MODEL, "fit fit_generator"),
        Trait.OPTIMISES: ["**.train_on_batch"],
        Trait.RUNS_MODEL: [
            *under(MODEL, "predict predict_classes predict_proba"),
            *under("**", "predict_on_batch test_on_batch"),
        ],
        Trait.READS_FILE: ["keras.**.load_data"],
        Trait.JOINS_SEQUENCE: ["keras.ops.concatenate"],
    },
    hooks=[
        Hook(
            ["keras.**.Callback"],
            [
                f"on_{stage}batch_{edge}"
                for stage in ("", "train_", "test_", "predict_")
                for edge in ("begin", "end")
            ],
        ),
        Hook(["keras.**.Callback"], ["on_epoch_begin", "on_epoch_end"], "epoch"),
        Hook(["keras.utils.Sequence"], ["__getitem__"], "batch"),
    ],
)
