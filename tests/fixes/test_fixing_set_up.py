"""The fixes of model-load-in-loop, compile-in-loop, retrace and predict-in-loop."""

from fix_cases import TORCH, Cases

CASES = Cases()

CASES.about(
    "model-load-in-loop",
    TORCH
    + """
torch.jit.script(torch.nn.Linear(4, 2)).save("a.pt")
torch.jit.script(torch.nn.Linear(4, 2)).save("b.pt")
requests = torch.randn(20, 1, 4)
""",
)
SERVING = """
def serve(path, requests):
    for request in requests:
        {}
        print(model(request).tolist())


serve("a.pt", requests)
"""
CASES.fixed(
    "with its set-up",
    SERVING.format("model = torch.jit.load(path).eval()"),
    "    model = torch.jit.load(path).eval()\n    for",
)
CASES.fixed(
    "a loop that surely runs",
    """
    for step in range(200):
        # the latest export
        model = torch.jit.load("a.pt")
        print(model(requests[step % 20]).tolist())
    """,
    '# the latest export\nmodel = torch.jit.load("a.pt")\nfor',
)
CASES.fixed(
    "called on the spot",
    "for request in requests:\n    print(torch.jit.load('a.pt')(request).tolist())\n",
    "print(loaded_model(request).tolist())",
)
CASES.fixed(
    "once for each path, from a method",
    """
    class Server:
        def __init__(self, path):
            self.path = path

        def answer(self, request):
            model = torch.jit.load(self.path, map_location=device)
            return model(request).tolist()


    first, second = Server("a.pt"), Server("b.pt")
    for request in requests:
        print(first.answer(request), second.answer(request))
    """,
    "def _load_model(path):\n    return torch.jit.load(path, map_location=device)",
)
for how, change in {
    "in place": "model.bias.data += 1",
    "through an alias": "bias = model.bias\n        bias.data.mul_(2)",
    "through its parameters": "for weight in model.parameters():\n            weight.data *= 2",
}.items():
    CASES.declined(
        f"changed {how}",
        SERVING.format(f"model = torch.jit.load(path)\n        {change}"),
        "loaded object is changed",
    )
CASES.declined(
    "changed by a helper",
    "def prune(network):\n    network.bias.data.zero_()\n\n"
    + SERVING.format("model = torch.jit.load(path)\n        prune(model)"),
    "loaded object is changed",
)
CASES.declined(
    "a checkpoint that is only copied",
    """
    def answer(model, request):
        state = torch.load("a.pt")
        model.load_state_dict(state)
        return model(request)


    for request in requests:
        answer(torch.nn.Linear(4, 2), request)
    """,
    "not run here",
)
CASES.declined(
    "freed on purpose",
    SERVING.format("model = torch.jit.load(path)").replace("tolist())", "tolist()); del model"),
    "frees the model",
)
CASES.declined(
    "saved again between epochs",
    """
    def answer(request):
        model = torch.jit.load("a.pt")
        return model(request)


    for epoch in range(10):
        torch.jit.save(torch.jit.script(torch.nn.Linear(4, 2)), "a.pt")
        for request in requests:
            answer(request)
    """,
    "saved again",
)

CASES.about("model-load-in-loop", "from __future__ import print_function\n\n" + CASES[0].header)
CASES.declined(
    "code that must run on Python 2",
    """
    def answer(path, request):
        model = torch.jit.load(path)
        return model(request).tolist()


    for request in requests:
        print(answer("a.pt", request))
    """,
    "Python 2",
)

JAX = """\
import jax
import jax.numpy as jnp
import numpy as np

batches = np.random.RandomState(0).rand(6, 3).astype(np.float32)
"""
CASES.about("compile-in-loop", JAX)
CASES.fixed(
    "called on the spot",
    "for batch in batches:\n    print(jax.jit(lambda x: jnp.tanh(x).sum())(batch))\n",
    "print(compiled_sum(batch))",
)
CASES.fixed(
    "a decorated function",
    """
    for batch in batches:
        @jax.jit
        def score(x):
            return (x * 2).sum()

        print(score(batch))
    """,
    "\n@jax.jit\ndef score",
)
CASES.fixed(
    "inside a helper",
    """
    def score(batch):
        def total(x):
            return jnp.tanh(x).sum()

        return jax.jit(total)(batch)


    for batch in batches:
        print(score(batch))
    """,
    "_compiled_total = jax.jit(total)",
)
CASES.fixed(
    "named inside a helper",
    """
    def score(batch):
        squash = jax.jit(lambda x: jnp.tanh(x))
        return squash(batch)


    for batch in batches:
        print(score(batch))
    """,
    "\nsquash = jax.jit(",
)
CASES.declined(
    "captures the batch",
    "for batch in batches:\n    print(jax.jit(lambda x: x * batch)(1.0))\n",
    "captures what changes",
)
CASES.declined(
    "draws a number while tracing",
    "for batch in batches:\n    print(jax.jit(lambda x: x * np.random.rand())(batch))\n",
    "side effects",
)

CASES.about("compile-in-loop", "import mxnet as mx\n", "mxnet_python")
CASES.fixed(
    "hybridize",
    """
    network = mx.gluon.nn.Dense(2)
    network.initialize(mx.init.One())
    for batch in mx.nd.arange(600).reshape((200, 1, 3)):
        network.hybridize()
        print(network(batch))
    """,
    "network.hybridize()\nfor",
)

CASES.about("retrace", JAX + "import functools\n")
STATIC = """
@functools.partial(jax.jit, static_argnums=1)
def scaled(batch, step):
    return {}


for step in range(len(batches)):
    print(scaled(batches[0], step))
"""
CASES.fixed("no longer static", STATIC.format("batch * step"), "@jax.jit\n")
CASES.declined("a size", STATIC.format("jnp.zeros(step + 1)"), "need a Python number")

CASES.about(
    "retrace",
    "import numpy as np\nimport tensorflow as tf\n\n"
    "batches = np.random.RandomState(0).rand(6, 3).astype(np.float32)\n",
)
TRACED = """
@tf.function
def scaled(batch, step):
    return {}


for step, batch in enumerate(batches):
    print(scaled(batch, step=step))
"""
CASES.fixed("cast", TRACED.format("batch * tf.cast(step, tf.float32)"), "step=tf.constant(step)")
CASES.declined("meets a tensor", TRACED.format("batch * step"), "type is not known")
CASES.declined("indexes a list", TRACED.format("batch * RATES[step]"), "need a Python number")

CASES.about("compile-in-loop", CASES[-1].header)
CASES.fixed(
    "tf.function of a local definition",
    """
    for batch in batches:
        def total(x):
            return tf.reduce_sum(x)

        compiled = tf.function(total)
        print(compiled(batch))
    """,
    "compiled = tf.function(total)\nfor",
)

CASES.about(
    "predict-in-loop",
    """\
import keras
import numpy as np

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input([3]), keras.layers.Dropout(0.5), keras.layers.Dense(2)])
batches = np.random.RandomState(0).rand(4, 5, 3)
""",
)
CASES.fixed(
    "dropout stays off",
    "for batch in batches:\n    print(repr(model.predict(batch, verbose=0)))\n",
    "model.predict_on_batch(batch)",
)
CASES.declined(
    "callbacks",
    "for batch in batches:\n    model.predict(batch, callbacks=[keras.callbacks.History()])\n",
    "other options",
)


def test_the_fix_keeps_the_results(fixed_case, assert_fixed):
    assert_fixed(fixed_case)


def test_a_failed_precondition_leaves_advice_only(declined_case, assert_declined):
    assert_declined(declined_case)
