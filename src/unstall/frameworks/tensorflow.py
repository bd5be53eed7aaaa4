"""TensorFlow 1 and 2."""

from unstall.frameworks.schema import RECEIVER, Embeds, Framework, Hook, Trait, under

TENSOR = "tensorflow.Tensor"
DATASET = "tensorflow.data.Dataset"
SESSION = "tensorflow.Session"
SAVER = "tensorflow.train.Saver"
_WRITER = "tensorflow.summary.FileWriter"
_SESSION_MAKERS = [
    *under("tensorflow", "Session InteractiveSession"),
    *under("tensorflow.train", "MonitoredSession MonitoredTrainingSession"),
    "tensorflow.train.SingularMonitoredSession",
    *under("tensorflow.train.Supervisor", "managed_session prepare_or_wait_for_session"),
    "tensorflow.train.SessionManager.prepare_session",
]
_OP_MODULES = [
    f"tensorflow{module}.<function>"
    for module in ("", ".nn", ".math", ".linalg", ".image", ".random", ".losses", ".layers")
]
_INITIALISERS = under(
    "tensorflow",
    "global_variables_initializer local_variables_initializer variables_initializer "
    "initialize_all_variables tables_initializer",
)
_VARIABLE_LISTS = under("tensorflow", "trainable_variables global_variables get_collection")
_NOT_OPS = under(
    "tensorflow",
    "device name_scope variable_scope control_dependencies get_default_graph get_default_session "
    "reset_default_graph set_random_seed random.set_seed get_variable_scope executing_eagerly "
    "is_tensor add_to_collection enable_eager_execution disable_eager_execution "
    "disable_v2_behavior make_ndarray make_tensor_proto as_dtype get_logger init_scope "
    "constant_initializer get_static_value all_variables local_variables",
)
TAKE_SESSIONS = {
    "run": f"{SESSION}.run",
    "eval": f"{TENSOR}.eval",
    "save": f"{SAVER}.save",
    "restore": f"{SAVER}.restore",
}
"""What a method is, if it is given a session or a feed."""
MEMORY_OPTIONS = {"allow_growth", "per_process_gpu_memory_fraction", "visible_device_list"}
GRAPH_ONLY = ("constant_initializer", "initializers.constant", "get_variable")
KEEP_ELEMENTS = ("shuffle", "repeat", "prefetch", "take", "skip", "shard", "with_options")
"""The stages of a pipeline that pass its elements on unchanged."""
OPEN_MEDIA = ("read_file", "decode_jpeg", "decode_png", "decode_image", "decode_wav")
_GRAPH = "a TensorFlow graph"

FACTS = Framework(
    name="TensorFlow",
    roots=("tensorflow",),
    aliases=dict.fromkeys(
        [
            *under("tensorflow", "compat.v1 compat.v2"),
            *under("tensorflow.python.framework", "ops constant_op"),
            *under("tensorflow.python.ops", "array_ops math_ops state_ops variables"),
        ],
        "tensorflow",
    )
    | {"tensorflow.contrib.data": "tensorflow.data"},
    tensor=TENSOR,
    tensor_methods=["assign", "assign_add", "get_shape", "numpy"],
    returns={
        TENSOR: [
            *_OP_MODULES,
            "tensorflow.Variable",
            *under("tensorflow.train.Optimizer", "minimize apply_gradients"),
            *under(TENSOR, "assign assign_add assign_sub read_value value"),
        ],
        "numpy.ndarray": under(TENSOR, "numpy eval"),
        "shape": under(TENSOR, "shape get_shape"),
        "": [*_NOT_OPS, "tensorflow.function"],
        f"list[{TENSOR}]": _VARIABLE_LISTS,
        SESSION: [*_SESSION_MAKERS, "tensorflow.get_default_session", "keras.backend.get_session"],
        SAVER: ["tensorflow.train.import_meta_graph"],
        _WRITER: ["tensorflow.summary.create_file_writer", "tensorflow.train.SummaryWriter"],
        "tensorflow.train.Optimizer": under(
            "tensorflow.train",
            "AdamOptimizer GradientDescentOptimizer MomentumOptimizer RMSPropOptimizer "
            "AdagradOptimizer AdadeltaOptimizer",
        ),
        DATASET: [
            f"{DATASET}.<function>",
            *under("tensorflow.data", "TFRecordDataset TextLineDataset FixedLengthRecordDataset"),
        ],
        "tensorflow.data.Iterator": under(
            DATASET, "make_one_shot_iterator make_initializable_iterator"
        ),
        RECEIVER: [f"{SESSION}.as_default"],
    },
    traits={
        Trait.SESSION: [SESSION],
        Trait.LOADER: [DATASET],
        Trait.OPENS_SESSION: _SESSION_MAKERS,
        Trait.RUNS_SESSION: [f"{SESSION}.run", *under(TENSOR, "eval run")],
        Trait.ADDS_GRAPH_OP: [
            *_OP_MODULES,
            *under("tensorflow.summary", "scalar histogram image merge merge_all"),
            "tensorflow.data.Iterator.get_next",
        ],
        Trait.CHEAP: [*_NOT_OPS, *_VARIABLE_LISTS, "tensorflow.get_variable"],
        Trait.ADDS_STATE_OP: [
            *under(TENSOR, "assign assign_add assign_sub"),
            *under("tensorflow", "assign assign_add assign_sub"),
            *_INITIALISERS,
            SAVER,
            "tensorflow.train.import_meta_graph",
            "tensorflow.train.Optimizer.minimize",
        ],
        Trait.RESETS_GRAPH: [
            *under("tensorflow", "Graph reset_default_graph"),
            "keras.**.clear_session",
        ],
        Trait.FORCES_GRAPH_MODE: [
            *_SESSION_MAKERS,
            *under(
                "tensorflow", "placeholder get_variable disable_eager_execution disable_v2_behavior"
            ),
            *under(DATASET, "make_one_shot_iterator make_initializable_iterator"),
            *under("tensorflow.**", "Estimator TPUEstimator"),
            *under("tensorflow.train", "slice_input_producer start_queue_runners"),
        ],
        Trait.FORCES_EAGER_MODE: under("tensorflow", "enable_eager_execution GradientTape"),
        Trait.LOADS_MODEL: [
            f"{SAVER}.restore",
            "tensorflow.train.Checkpoint.restore",
            *under("tensorflow.saved_model", "load loader.load"),
            "tensorflow.lite.Interpreter",
            "tensorflow.import_graph_def",
            *under("tensorflow_hub", "load Module KerasLayer"),
        ],
        Trait.COMPILES: ["tensorflow.function"],
        Trait.READS_DEVICE: [f"{TENSOR}.numpy"],
        Trait.SAVES: [
            f"{SAVER}.save",
            *under("tensorflow.train.Checkpoint", "save write"),
            "tensorflow.train.CheckpointManager.save",
            "tensorflow.saved_model.save",
        ],
        Trait.FLUSHES_SUMMARY: [f"{_WRITER}.flush", "tensorflow.summary.flush"],
        Trait.JOINS_SEQUENCE: ["tensorflow.concat"],
        Trait.MAKES_SPARSE: ["tensorflow.sparse.from_dense"],
        Trait.MAKES_SQUARE: under("tensorflow", "eye diag linalg.diag linalg.eye"),
        Trait.FILLS: under("tensorflow", "zeros ones fill"),
        Trait.CONVERTS: under("tensorflow", "constant convert_to_tensor"),
        Trait.INITIALISES_DEVICES: [
            *_SESSION_MAKERS,
            *under("tensorflow", "train.Server distribute.Server distribute.MirroredStrategy"),
            *under("tensorflow.test", "is_gpu_available gpu_device_name"),
            *under("tensorflow.**", "list_local_devices list_logical_devices"),
        ],
        Trait.CONFIGURES_DEVICES: under(
            "tensorflow.**",
            "set_memory_growth set_visible_devices set_logical_device_configuration "
            "set_virtual_device_configuration",
        ),
        Trait.DEVICE_OPTIONS: under("tensorflow", "ConfigProto GPUOptions"),
        Trait.OPTIMISES: ["tensorflow.GradientTape"],
        Trait.LISTS_PARTS: [
            *_VARIABLE_LISTS,
            *under("**", "trainable_variables trainable_weights list_physical_devices"),
        ],
        Trait.DECODES: under(
            "tensorflow.**",
            "read_file decode_jpeg decode_png decode_image decode_bmp decode_gif decode_wav "
            "decode_and_crop_jpeg parse_single_example parse_single_sequence_example resize "
            "resize_images py_func py_function numpy_function decode_raw decode_csv",
        ),
        Trait.ELEMENTWISE: under(
            "tensorflow.**",
            "cast to_float add subtract multiply divide truediv abs square sqrt exp log minimum "
            "maximum clip_by_value one_hot convert_image_dtype sigmoid tanh equal",
        ),
        Trait.READS_FILE: ["**.read_data_sets"],
        Trait.RANDOM: ["tensorflow.random.<function>"],
    },
    hooks=[
        Hook(["tensorflow.train.SessionRunHook"], ["before_run", "after_run"], "session run"),
    ],
    device_variables=["CUDA_VISIBLE_DEVICES", "TF_FORCE_GPU_ALLOW_GROWTH", "TF_GPU_ALLOCATOR"],
    embeds={
        "tensorflow.constant": Embeds(0, ("value",), _GRAPH),
        "tensorflow.convert_to_tensor": Embeds(0, ("value",), _GRAPH),
        "tensorflow.constant_initializer": Embeds(0, ("value",), _GRAPH),
        "tensorflow.initializers.constant": Embeds(0, ("value",), _GRAPH),
        "tensorflow.Variable": Embeds(0, ("initial_value",), _GRAPH),
        "tensorflow.get_variable": Embeds(3, ("initializer",), _GRAPH),
        "tensorflow.train.slice_input_producer": Embeds(0, ("tensor_list",), _GRAPH),
        "tensorflow.assign": Embeds(1, ("value",), _GRAPH),
        f"{TENSOR}.assign": Embeds(0, ("value",), _GRAPH),
        f"{DATASET}.from_tensor_slices": Embeds(0, ("tensors",), _GRAPH),
        f"{DATASET}.from_tensors": Embeds(0, ("tensors",), _GRAPH),
        "tensorflow.**.KeyValueTensorInitializer": Embeds(0, ("keys",), _GRAPH),
        "tensorflow.**.index_table_from_tensor": Embeds(0, ("vocabulary_list",), _GRAPH),
    },
)
