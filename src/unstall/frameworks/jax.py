"""JAX, Flax, Optax and Orbax."""

from unstall.frameworks.schema import Framework, Hook, Trait, under

TENSOR = "jax.Array"
_COMPILERS = [
    *under("jax", "jit pmap"),
    "jax.**.pjit",
    *under("flax.nnx", "jit pmap"),
    "equinox.filter_jit",
]

FACTS = Framework(
    name="JAX",
    roots=("jax", "flax", "optax", "orbax"),
    aliases={"jax.numpy.ndarray": TENSOR, "jax.numpy.DeviceArray": TENSOR, "jaxtyping": "jax"},
    tensor=TENSOR,
    tensor_methods=["block_until_ready"],
    returns={
        TENSOR: [
            *(
                f"jax.{module}.<function>"
                for module in ("numpy", "numpy.linalg", "nn", "lax", "random")
            ),
            f"{TENSOR}.<function>",
            f"{TENSOR}.T",
            "jax.device_put",
        ],
        "numpy.ndarray": ["jax.device_get"],
        "float": [
            *under(TENSOR, "item ndim size nbytes itemsize"),
            *under("jax.numpy", "ndim size issubdtype"),
        ],
        "list": [f"{TENSOR}.tolist"],
        "shape": [f"{TENSOR}.shape", "jax.numpy.shape", "jax.lax.broadcast_shapes"],
        "": [
            *under("jax.numpy", "dtype finfo iinfo result_type isscalar vectorize"),
            *under(TENSOR, "dtype sharding devices"),
        ],
        "flax.nnx.Module": ["flax.nnx.<class>"],
        "orbax.checkpoint.Checkpointer": under(
            "orbax.checkpoint", "PyTreeCheckpointer StandardCheckpointer"
        ),
    },
    traits={
        Trait.COMPILES: _COMPILERS,
        Trait.TRACES_CALLBACK: under("jax.lax", "scan fori_loop while_loop map cond"),
        Trait.READS_DEVICE: [*under(TENSOR, "item tolist"), "jax.device_get"],
        Trait.FLUSHES_DEVICE: [
            f"{TENSOR}.block_until_ready",
            *under("jax", "block_until_ready clear_caches"),
        ],
        Trait.LOADS_MODEL: [
            "flax.**.restore_checkpoint",
            "orbax.checkpoint.Checkpointer.restore",
        ],
        Trait.SAVES: ["flax.**.save_checkpoint", "orbax.checkpoint.Checkpointer.save"],
        Trait.JOINS_SEQUENCE: under("jax.numpy", "concatenate concat vstack hstack"),
        Trait.JOINS_PAIR: ["jax.numpy.append"],
        Trait.MAKES_SPARSE: ["jax.**.fromdense"],
        Trait.MAKES_SQUARE: under("jax.numpy", "eye identity diag"),
        Trait.FILLS: under("jax.numpy", "zeros ones full"),
        Trait.CONVERTS: [*under("jax.numpy", "array asarray"), "jax.device_put"],
        Trait.INITIALISES_DEVICES: [
            *under("jax", "devices local_devices device_count local_device_count default_backend"),
            *under("jax.random", "PRNGKey key"),
        ],
        Trait.OPTIMISES: ["optax.apply_updates"],
        Trait.LISTS_PARTS: [*under("jax", "devices local_devices"), "jax.**.tree_leaves"],
        Trait.RANDOM: ["jax.random.<function>"],
        Trait.WRAPS: [
            *under("jax", "vmap grad value_and_grad checkpoint remat"),
            *under("flax.nnx", "vmap grad value_and_grad"),
        ],
    },
    device_variables=[
        "CUDA_VISIBLE_DEVICES",
        *(f"XLA_PYTHON_CLIENT_{name}" for name in ("ALLOCATOR", "MEM_FRACTION", "PREALLOCATE")),
    ],
    hooks=[Hook(["flax.**.Module"], ["__call__"], "forward pass", TENSOR)],
)
