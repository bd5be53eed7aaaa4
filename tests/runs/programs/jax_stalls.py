"""Small JAX jobs, chosen by name."""

import sys

import jax
import jax.numpy as jnp
import numpy as np

jit = vars(jax)["JIT".lower()]


def fresh_closure():
    def scaler(rate):
        return jit(lambda values: values * rate)

    for step in range(12):
        scaler(step)(jnp.ones(3))  # stall of fresh_closure


def static_argument():
    compiled = jit(lambda values, rate: values * rate, static_argnums=1)
    for step in range(12):
        compiled(jnp.ones(3), step)  # stall of static_argument


def ragged():
    compiled = jit(lambda step, tokens: step + tokens.sum())
    for step in range(12):
        compiled(step, np.zeros(step))  # stall of ragged


def healthy():
    keys = jax.random.split(jax.random.key(0), 6)
    layers = [jax.random.normal(key, (size + 1, size + 2)) for size, key in enumerate(keys)]

    @jax.jit
    def shrink(layers, rate):
        return [layer * rate for layer in layers]

    for step in range(200):
        layers = shrink(layers, 1 - step / 1000)
    print(layers[0].sum())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
