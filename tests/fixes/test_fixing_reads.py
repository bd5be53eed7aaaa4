"""The fixes of sync-in-loop, elementwise-read, graph-retained and missing-no-grad."""

from fix_cases import TORCH, Cases

CASES = Cases()


def training(start, body, ending="print(type(total), f'{total:.4g}')", dtype="float32"):
    """A training loop that is tried on no batch and on many."""
    return f"""
def train(batches):
    model = torch.nn.Linear(4, 1).to(device, torch.{dtype})
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    {start}
    for step, batch in enumerate(batches):
        output = model(batch.to(device))
        loss = output.square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
{body}
    {ending}


for count in (0, 300):
    train(torch.randn(count, 8, 4, dtype=torch.{dtype}))
"""


SUM = "        total += loss.item()"
CASES.about("sync-in-loop", TORCH)
CASES.fixed(
    "a running loss",
    training("total = 0.0", SUM),
    "total += loss.detach().float()\n    total = float(total)",
)
CASES.fixed("half precision", training("total = 0.0", SUM + " * 100", dtype="bfloat16"))
CASES.fixed(
    "a count stays whole",
    training("total = seen = 0", "        total += (output > 0).sum().item()"),
    "total = int(total)",
)
CASES.fixed(
    "logged and reset on an interval",
    training(
        "total = 0.0",
        f"{SUM}\n        if step % 50 == 49:\n            print(f'{{total:.3f}}', total // 5)\n"
        "            total = seen = 0.0",
    ),
    "print(f'{float(total):.3f}', float(total) // 5)",
)
CASES.fixed(
    "a metric without a loop of its own",
    """
    class Accuracy:
        def __init__(self):
            self.correct = 0

        def add(self, scores, labels):
            self.correct += (scores.argmax(1) == labels).sum().item()

        def result(self):
            return self.correct


    model, metric = torch.nn.Linear(4, 3).to(device), Accuracy()
    for batch in torch.randn(200, 8, 4):
        metric.add(model(batch.to(device)), torch.zeros(8, device=device))
    print(repr(metric.result()))
    """,
    "return int(self.correct)",
)
CASES.fixed(
    "started together with others, with break",
    training(
        "seen, total = 0, 0.0",
        "        total = total + loss.item()\n        if step == 70:\n            break",
    ),
    "total = total + loss.detach().float()",
)
CASES.fixed(
    "a tensor that is updated in place",
    training(
        "total, level = 0.0, torch.zeros((), device=device)",
        "        total += level.add_(loss.detach()).item()",
    ),
)
CASES.declined(
    "a type that the code does not show",
    training("total = 0", "        total += output.argmax().item()"),
    "type is not known",
)
CASES.declined(
    "a line that is nearly full",
    training("total = 0.0", f"{SUM}  # {'a remark ' * 7}".rstrip()),
    "too long",
)
CASES.declined(
    "kept on every step",
    training("total = 0.0", f"{SUM}\n        history[step] = total"),
    "reads the total",
)
CASES.declined(
    "a closure reads the total",
    training("total = 0.0\n    show = lambda: print(total)", f"{SUM}\n        show()"),
    "another function can see it",
)

CASES.about("sync-in-loop", "import jax\nimport jax.numpy as jnp\nimport numpy as np\n")
JAX_LOOP = """
@jax.jit
def step(weights, batch):
    return weights * 0.9, jnp.mean(batch @ weights)


weights, total = jnp.ones(4), {}
for batch in np.random.RandomState(0).rand(200, 8, 4):
    weights, loss = step(weights, batch)
    {}
print(type(total), np.round(total, 3))
"""
CASES.fixed("jax sum", JAX_LOOP.format("0.0", "total += float(loss)"), '.astype("float32")')
CASES.about("sync-in-loop", "import paddle\n\npaddle.seed(0)\n")
PADDLE_LOOP = """
model = paddle.nn.Linear(4, 1)
optimizer = paddle.optimizer.SGD(0.01, parameters=model.parameters())
total = {}
for batch in paddle.randn([50, 8, 4]):
    loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    {}
print(type(total), round(total, 3))
"""
CASES.fixed("paddle sum", PADDLE_LOOP.format("0.0", "total += loss.item()"), '.astype("float32")')
CASES.fixed("paddle count", PADDLE_LOOP.format("0.0", "total += (model(batch) > 0).sum().item()"))

CASES.about("sync-in-loop", "import mxnet as mx\n", "mxnet_python")
CASES.fixed(
    "mxnet arrays on several devices",
    """
    class Accuracy(mx.metric.EvalMetric):
        def update(self, labels, preds):
            for label, pred in zip(labels, preds):
                self.sum_metric += (mx.nd.argmax(pred, axis=1) == label).sum().asscalar()
                self.num_inst += label.size


    metric = Accuracy("accuracy")
    metric.update([], [])
    places = [mx.cpu(0), mx.cpu(1)]
    metric.update([mx.nd.ones(3, it) for it in places], [mx.nd.eye(3, ctx=it) for it in places])
    print(metric.get())
    """,
)

SCORES = TORCH + "scores = torch.randn(500, 4, device=device)\nbest = scores.argmax(dim=1)\n"
CASES.about("elementwise-read", SCORES)
CASES.fixed(
    "a column",
    "column = scores[:, :1]\nprint([value.item() for value in column])\n",
    "print(column.flatten().tolist())",
)
CASES.fixed(
    "two tensors zipped",
    "tops = scores.amax(dim=1)\nprint([(int(a), b.item()) for a, b in zip(best, tops)])\n",
    "zip(best.flatten().tolist(), tops.flatten().tolist())",
)
CASES.fixed(
    "made on the spot",
    "print([rate.item() for rate in torch.linspace(0, 0.3, len(best), device=device)])\n",
    safety="safe",
)
CASES.fixed(
    "a loop statement",
    "for label in best:\n    print(label.item() + 1)\n",
    "for label in best.flatten().tolist():\n    print(label + 1)",
)
CASES.declined(
    "written through a view while read",
    "rest = best[1:]\nfor label in best:\n    rest.add_(1)\n    print(label.item())\n",
    "the loop changes it",
)
CASES.declined(
    "also used as a tensor",
    "for value in best:\n    print(value.item(), value.dtype)\n",
    "as a tensor",
)

CASES.about("graph-retained", TORCH)
CASES.fixed(
    "a sum that is only read",
    training("total = torch.zeros(())", "        total += loss * 2", "print(total.item())"),
    "total += (loss * 2).detach()",
    safety="safe",
)
CASES.fixed(
    "a list",
    training("total = []", "        total.append(loss)", "print([it.item() for it in total])"),
    "total.append(loss.detach())",
)

CASES.about("missing-no-grad", TORCH + "model = torch.nn.Linear(4, 3).to(device)\n")
CASES.fixed(
    "a long string keeps its content",
    '''
    model.eval()
    for batch in torch.randn(300, 8, 4, device=device):
        # the label
        print("""best:
      of the batch""", model(batch).argmax().item())
    print(torch.is_grad_enabled())
    ''',
    "with torch.no_grad():\n    for batch",
    "        # the label",
)
CASES.declined(
    "a generator",
    """
    def predictions(batches):
        model.eval()
        for batch in batches:
            yield model(batch).argmax(dim=1)
    """,
    "other code would run",
)


def test_the_fix_keeps_the_results(fixed_case, assert_fixed):
    assert_fixed(fixed_case)


def test_a_failed_precondition_leaves_advice_only(declined_case, assert_declined):
    assert_declined(declined_case)
