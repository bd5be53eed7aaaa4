"""PaddlePaddle, from its first configuration files to today's dynamic graphs."""

from unstall.frameworks.schema import HOST_TENSOR, Embeds, Framework, Hook, Trait, under

TENSOR = "paddle.Tensor"
_LAYER = "paddle.nn.Layer"
_LOADER = "paddle.io.DataLoader"
_CONFIG = "the trainer's protobuf config"

FACTS = Framework(
    name="PaddlePaddle",
    roots=("paddle",),
    tensor=TENSOR,
    tensor_methods=["backward", "detach", "numpy", "unsqueeze"],
    is_taped=True,
    loads_to_device=True,
    returns={
        TENSOR: [
            "paddle.<function>",
            "paddle.nn.functional.<function>",
            "paddle.metric.accuracy",
            "paddle.**.to_variable",
            f"{TENSOR}.<function>",
        ],
        HOST_TENSOR: [f"{TENSOR}.cpu"],
        "numpy.ndarray": [f"{TENSOR}.numpy"],
        "float": [*under(TENSOR, "item ndim size dim itemsize element_size"), "paddle.is_tensor"],
        "list": [f"{TENSOR}.tolist"],
        "shape": [f"{TENSOR}.shape"],
        "": [
            *under("paddle", "load save no_grad seed set_device get_device batch"),
            *under("paddle", "in_dynamic_mode is_compiled_with_cuda is_compiled_with_xpu"),
            *under(TENSOR, "dtype place backward stop_gradient name"),
        ],
        _LAYER: ["paddle.nn.<class>", "paddle.**.Layer", "paddle.jit.load"],
        f"list[{_LAYER}]": ["paddle.nn.LayerList"],
        _LOADER: ["paddle.**.DataLoader"],
        "paddle.optimizer.Optimizer": ["paddle.optimizer.<class>"],
        "paddle.static.Executor": ["paddle.**.Executor"],
    },
    traits={
        Trait.MODEL: [_LAYER],
        Trait.LOADER: [_LOADER],
        Trait.READS_DEVICE: under(TENSOR, "numpy item tolist cpu"),
        Trait.WAITS_FOR_SHAPE: under("paddle", "nonzero masked_select unique"),
        Trait.FLUSHES_DEVICE: under("paddle.**", "empty_cache synchronize"),
        Trait.LOADS_MODEL: [
            *under("paddle", "load jit.load"),
            *under("paddle.**", "create_predictor create_paddle_predictor load_inference_model"),
            "paddleocr.PaddleOCR",
        ],
        Trait.COMPILES: ["paddle.jit.to_static"],
        Trait.SAVES: [
            *under("paddle", "save jit.save"),
            *under("paddle.**", "save_persistables save_inference_model save_dygraph"),
        ],
        Trait.JOINS_SEQUENCE: ["paddle.concat"],
        Trait.MAKES_SPARSE: under(TENSOR, "to_sparse_coo to_sparse_csr"),
        Trait.MAKES_SQUARE: under("paddle", "eye diag"),
        Trait.FILLS: under("paddle", "zeros ones full arange linspace"),
        Trait.CONVERTS: ["paddle.to_tensor", "paddle.**.to_variable"],
        Trait.INITIALISES_DEVICES: under("paddle.**", "set_device CUDAPlace"),
        Trait.OPTIMISES: [
            "paddle.optimizer.Optimizer.step",
            *under("**", "clear_grad clear_gradients"),
        ],
        Trait.RUNS_MODEL: ["paddle.static.Executor.run"],
        Trait.DISABLES_GRAD: ["paddle.no_grad"],
        Trait.LISTS_PARTS: under("**", "sublayers named_sublayers"),
        Trait.WRAPS: ["paddle.DataParallel"],
    },
    hooks=[
        Hook([_LAYER], ["forward"], "forward pass", TENSOR),
        Hook(["paddle.**.Metric"], ["compute"], "metric update", TENSOR),
        Hook(["paddle.**.Metric"], ["update"], "metric update"),
        Hook(["paddle.**.Dataset"], ["__getitem__"], "sample"),
        Hook(["paddle.**.Callback"], ["on_train_batch_begin", "on_train_batch_end"]),
    ],
    device_variables=["CUDA_VISIBLE_DEVICES"],
    embeds={
        "paddle.**.define_py_data_sources2": Embeds(4, ("args",), _CONFIG),
        "paddle.**.define_py_data_source": Embeds(4, ("args",), _CONFIG),
        "paddle.**.NumpyArrayInitializer": Embeds(0, ("value",), "a Paddle program"),
    },
)
