"""MXNet and Gluon."""

from unstall.frameworks.schema import DEVICE_TENSOR, Framework, Hook, Trait, under

TENSOR = "mxnet.ndarray.NDArray"
_BLOCK = "mxnet.gluon.Block"
_LOADER = "mxnet.gluon.data.DataLoader"

FACTS = Framework(
    name="MXNet",
    roots=("mxnet",),
    aliases={"mxnet.nd": "mxnet.ndarray", "mxnet.mod": "mxnet.module"},
    tensor=TENSOR,
    tensor_methods=["asscalar", "asnumpy", "as_in_context", "wait_to_read", "backward"],
    returns={
        TENSOR: [
            "mxnet.ndarray.<function>",
            "mxnet.ndarray.random.<function>",
            "mxnet.np.<function>",
            f"{TENSOR}.<function>",
            f"{TENSOR}.T",
        ],
        DEVICE_TENSOR: [f"{TENSOR}.as_in_context"],
        f"list[{TENSOR}]": ["mxnet.**.split_and_load"],
        "numpy.ndarray": [f"{TENSOR}.asnumpy"],
        "float": under(TENSOR, "asscalar item ndim size"),
        "shape": [f"{TENSOR}.shape"],
        "": [
            *under(TENSOR, "context ctx dtype stype backward"),
            *under("mxnet.ndarray", "load save waitall"),
        ],
        _BLOCK: [
            "mxnet.gluon.nn.<class>",
            "mxnet.gluon.loss.<class>",
            *under("mxnet.**", "Block HybridBlock"),
            "mxnet.gluon.SymbolBlock.imports",
            "gluoncv.**.get_model",
        ],
        _LOADER: under("mxnet.**", "DataLoader NDArrayIter ImageRecordIter"),
    },
    traits={
        Trait.MODEL: [_BLOCK],
        Trait.LOADER: [_LOADER],
        Trait.READS_DEVICE: under(TENSOR, "asscalar asnumpy item"),
        Trait.FLUSHES_DEVICE: ["mxnet.**.waitall", f"{TENSOR}.wait_to_read"],
        Trait.LOADS_MODEL: [
            *under(_BLOCK, "load_parameters load_params"),
            "mxnet.gluon.SymbolBlock.imports",
            "mxnet.model.load_checkpoint",
            "mxnet.module.Module.load",
        ],
        Trait.COMPILES: [f"{_BLOCK}.hybridize"],
        Trait.SAVES: [
            *under(_BLOCK, "save_parameters save_params export"),
            "mxnet.**.save_checkpoint",
        ],
        Trait.JOINS_SEQUENCE: ["mxnet.ndarray.concatenate", "mxnet.np.concatenate"],
        Trait.JOINS_PAIR: ["mxnet.ndarray.concat"],
        Trait.MAKES_SPARSE: [f"{TENSOR}.tostype"],
        Trait.MAKES_SQUARE: under("mxnet.ndarray", "eye diag"),
        Trait.FILLS: under("mxnet.ndarray", "zeros ones full arange"),
        Trait.CONVERTS: ["mxnet.ndarray.array"],
        Trait.UPLOADS: [f"{TENSOR}.as_in_context"],
        Trait.INITIALISES_DEVICES: under("mxnet.**", "num_gpus list_gpus"),
        Trait.OPTIMISES: ["mxnet.gluon.Trainer.step", "mxnet.autograd.record"],
        Trait.LISTS_PARTS: ["**.collect_params"],
    },
    hooks=[
        Hook([], ["update"], "metric update", TENSOR, beside=["get", "get_name_value"]),
        Hook([_BLOCK], ["forward", "hybrid_forward"], "forward pass", TENSOR),
        Hook(["mxnet.**.EvalMetric"], ["update"], "metric update", TENSOR),
        Hook(["mxnet.**.Dataset"], ["__getitem__"], "sample"),
    ],
    device_variables=["CUDA_VISIBLE_DEVICES"],
    callbacks={"batchify_fn": "batch", "batch_end_callback": "step"},
)
