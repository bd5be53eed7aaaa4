"""PyTorch."""

from unstall.frameworks.schema import (
    DEVICE_TENSOR,
    HOST_TENSOR,
    RECEIVER,
    Framework,
    Hook,
    Trait,
    under,
)

TENSOR = "torch.Tensor"
MODULE = "torch.nn.Module"
LOADER = "torch.utils.data.DataLoader"
DATASET = "torch.utils.data.Dataset"
_OPTIMIZER = "torch.optim.Optimizer"
_WRITER = "torch.utils.tensorboard.SummaryWriter"
_SIZED_BY_CONTENT = (
    "nonzero argwhere repeat_interleave masked_select unique unique_consecutive bincount"
)
LIVE_SETTERS = ("_set_allocator_settings", "_accelerator_setAllocatorSettings")
"""They apply a setting to devices in use; the variable beside them is for child processes."""
STARTS_THE_DRIVER = "torch.cuda.is_available"
"""The driver then reads which devices are visible. `device_count` asks NVML, and does not."""
CHECKS_BY_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"
_TYPED_CONSTRUCTORS = under("torch", "Tensor FloatTensor LongTensor IntTensor DoubleTensor")

FACTS = Framework(
    name="PyTorch",
    roots=("torch", "torchvision"),
    aliases={
        "torch.utils.data.dataloader": "torch.utils.data",
        "torch.utils.data.dataset": "torch.utils.data",
        "torch.nn.modules.module": "torch.nn",
        "torch.optim.optimizer": "torch.optim",
        "tensorboardX": "torch.utils.tensorboard",
    },
    tensor=TENSOR,
    tensor_methods=[
        "backward",
        "contiguous",
        "cpu",
        "detach",
        "masked_fill",
        "numpy",
        "permute",
        "repeat_interleave",
        "requires_grad_",
        "type_as",
        "unsqueeze",
    ],
    starts_on_host=True,
    is_taped=True,
    returns={
        TENSOR: [
            "torch.<function>",
            "torch.nn.functional.<function>",
            "torch.linalg.<function>",
            f"{TENSOR}.<function>",
            f"{TENSOR}.T",
            *_TYPED_CONSTRUCTORS,
            *under("torch", "BoolTensor ByteTensor"),
            *under("torch.nn.utils", "clip_grad_norm_"),
            "torch.autograd.Variable",
            "torch.nn.utils.rnn.pad_sequence",
        ],
        HOST_TENSOR: ["torch.from_numpy", f"{TENSOR}.cpu"],
        DEVICE_TENSOR: [f"{TENSOR}.cuda", "torch.nn.Parameter", "torch.cuda.FloatTensor"],
        "numpy.ndarray": [f"{TENSOR}.numpy"],
        "list": [f"{TENSOR}.tolist"],
        "float": [
            *under(TENSOR, "item dim ndim ndimension numel nelement element_size data_ptr"),
            *under(TENSOR, "is_cuda is_sparse is_contiguous is_floating_point requires_grad"),
            *under(TENSOR, "is_complex is_meta is_nested is_leaf equal allclose get_device"),
            *under(TENSOR, "nbytes itemsize storage_offset is_cpu is_mps is_xpu is_quantized"),
            *under(TENSOR, "is_pinned is_shared is_signed is_inference retains_grad"),
            *under("torch", "numel equal allclose is_tensor is_floating_point is_grad_enabled"),
            *under("torch", "is_complex is_autocast_enabled"),
        ],
        "shape": under(TENSOR, "shape size stride"),
        "torch.device": ["torch.device", f"{TENSOR}.device"],
        "torch.dtype": [f"{TENSOR}.dtype"],
        "": [
            *under("torch", "load save no_grad enable_grad inference_mode set_grad_enabled"),
            *under("torch", "autocast compile finfo iinfo manual_seed vmap get_default_dtype"),
            *under(TENSOR, "backward grad_fn layout type"),
        ],
        MODULE: [
            "torch.nn.<class>",
            "torch.nn.parallel.<class>",
            *under("torch.**", "_Loss _WeightedLoss _ConvNd _BatchNorm"),
            *under("torch.jit", "load script trace ScriptModule"),
            "torch.hub.load",
            "torchvision.models.<function>",
            "timm.create_model",
        ],
        f"list[{MODULE}]": ["torch.nn.ModuleList"],
        f"dict[{MODULE}]": ["torch.nn.ModuleDict"],
        RECEIVER: under(MODULE, "to cuda cpu eval train half float double requires_grad_"),
        "dict": [f"{MODULE}.state_dict"],
        _OPTIMIZER: ["torch.optim.<class>"],
        LOADER: ["**.DataLoader", "torch_geometric.loader.<class>"],
        DATASET: [
            *under("torch.utils.data", "IterableDataset TensorDataset Subset ConcatDataset"),
            "torchvision.datasets.<class>",
        ],
        _WRITER: [_WRITER],
    },
    traits={
        Trait.MODEL: [MODULE],
        Trait.LOADER: [LOADER],
        Trait.DATASET: [DATASET],
        Trait.LOADS_MODEL: [
            *under("torch", "load jit.load hub.load export.load"),
            "safetensors.torch.load_file",
        ],
        Trait.MAY_LOAD: ["torchvision.models.<function>", "timm.create_model"],
        Trait.COMPILES: under("torch", "compile jit.script jit.trace"),
        Trait.READS_DEVICE: [
            *under(TENSOR, "item cpu numpy tolist equal allclose is_nonzero"),
            *under("torch", "equal allclose is_nonzero"),
        ],
        Trait.WAITS_FOR_SHAPE: [
            *under(TENSOR, _SIZED_BY_CONTENT),
            *under("torch", _SIZED_BY_CONTENT),
            *("torch.where", "torch.nn.functional.one_hot"),
        ],
        Trait.WAITS_TO_CHECK: [
            *under("torch.linalg", "inv solve cholesky lu_factor"),
            *(f"{it}.{name}" for it in ("torch", TENSOR) for name in ("inverse", "cholesky")),
        ],
        Trait.MOVES: under("**", "to cuda eval half"),
        Trait.FLUSHES_DEVICE: [
            f"torch.{device}.{name}"
            for device in ("accelerator", "cuda", "mps", "xpu")
            for name in ("empty_cache", "synchronize")
        ],
        Trait.SAVES: ["torch.save", "torch.jit.save", "safetensors.torch.save_file"],
        Trait.FLUSHES_SUMMARY: [f"{_WRITER}.flush"],
        Trait.JOINS_SEQUENCE: under("torch", "cat concat concatenate vstack hstack"),
        Trait.REGROWS: [f"{TENSOR}.resize_"],
        Trait.MAKES_SPARSE: [
            *under(TENSOR, "to_sparse to_sparse_coo to_sparse_csr to_sparse_csc"),
            *under("torch", "sparse_coo_tensor sparse.FloatTensor"),
            "torch_geometric.**.dense_to_sparse",
            "torch_sparse.SparseTensor.from_dense",
        ],
        Trait.MAKES_SQUARE: under("torch", "eye diag diagflat diag_embed"),
        Trait.FILLS: under("torch", "zeros ones empty full arange linspace eye rand randn"),
        Trait.CONVERTS: [*under("torch", "tensor as_tensor from_numpy"), *_TYPED_CONSTRUCTORS],
        Trait.UPLOADS: [*under(TENSOR, "to cuda type_as"), *under(MODULE, "to cuda")],
        Trait.INITIALISES_DEVICES: [
            *under("torch.cuda", "init set_device current_device get_device_name"),
            *under("torch.cuda", "get_device_properties mem_get_info synchronize"),
            *under("torch.cuda", "get_device_capability is_bf16_supported current_stream"),
            "**.cuda",
        ],
        Trait.OPTIMISES: [f"{_OPTIMIZER}.step", *under("**", "backward zero_grad")],
        Trait.BACKPROPAGATES: ["**.backward", "**.manual_backward", "torch.autograd.grad"],
        Trait.DETACHES: [
            *under(TENSOR, "detach data item numpy tolist argmax argmin argsort long int bool"),
            *under(TENSOR, "eq ne gt ge lt le shape size numel dim"),
            *under("torch", "argmax argmin argsort eq zeros_like ones_like tensor"),
        ],
        Trait.DISABLES_GRAD: under("torch.**", "no_grad inference_mode set_grad_enabled"),
        Trait.ENABLES_GRAD: under("torch.**", "enable_grad requires_grad_"),
        Trait.READS_FILE: ["torch.load"],
        Trait.LISTS_PARTS: [
            *under("**", "parameters named_parameters modules named_modules children"),
            *under("**", "named_children buffers named_buffers state_dict param_groups"),
            "torch.cuda.device_count",
            "**.get_world_size",
        ],
        Trait.RANDOM: under("torch", "rand randn randint randperm rand_like randn_like normal"),
        Trait.WRAPS: [
            *under("torch.nn", "DataParallel parallel.DistributedDataParallel"),
            "torch.compile",
        ],
    },
    hooks=[
        Hook([MODULE], ["forward"], "forward pass", TENSOR, beside=["__init__"]),
        Hook(["torch.autograd.Function"], ["forward", "backward"], "step", TENSOR),
        Hook([_OPTIMIZER], ["step"]),
        Hook([DATASET], ["__getitem__"], "sample", beside=["__len__"]),
    ],
    device_variables=["CUDA_VISIBLE_DEVICES", "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"],
    callbacks={"collate_fn": "batch"},
)
