"""Uses JAX in the ways that a wrapper could disturb."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np

x = jax.random.normal(jax.random.key(0), (4, 3))
TABLE = np.ones((100, 1000), np.float32)


@jax.jit
def step(t):
    return t - 0.1 * jax.grad(lambda u: jnp.sum(u**2))(t)


for _ in range(10):
    x = step(x)  # compile 1
print(x)  # read 1
print(x.sum().item(), float(x[0, 0]), f"{x.sum():.3f}")  # read 3
print(jax.device_get({"a": x, "b": x})["a"].shape)  # read 1
x.block_until_ready()  # wait 1
print(pickle.loads(pickle.dumps(x)).shape, type(step).__name__, jax.device_get.__name__)
print(jax.make_jaxpr(step)(x))
jax.jit(lambda t: t.sum() + TABLE)(x)  # compile 1, embedded 1
with jax.debug_nans(True):
    try:
        jnp.log(-jnp.abs(x))
    except FloatingPointError as error:
        print(error)
try:
    jax.jit(lambda t: float(t.sum()))(x)
except TypeError as error:
    print(error)
