"""The fixes of quadratic-growth."""

from fix_cases import NUMPY, TORCH, Cases

CASES = Cases()


def gathering(start, body, ending="return whole"):
    """A function that is tried on no batch, on one and on many."""
    return f"""
def gather(batches):
    whole = {start}
    for batch in batches:
{body}
    {ending}


for count in (0, 1, 40):
    result = gather(rng.rand(count, 2, 3).astype(np.float32))
    print(type(result), getattr(result, "dtype", None), repr(result))
"""


JOIN = "        whole = np.concatenate([whole, batch * 2])"
CASES.about("quadratic-growth", NUMPY)
CASES.fixed(
    "the start's type still counts",
    gathering("np.empty((0, 3))", JOIN + "  # rows"),
    "whole_parts.append(batch * 2)  # rows\n    whole = np.concatenate(whole_parts)\n",
    safety="safe",
)
CASES.fixed(
    "append flattens and a list stays a list",
    gathering("[]", "        whole = np.append(whole, batch)"),
    "np.concatenate(whole_parts, axis=None)",
)
CASES.fixed(
    "append of numbers",
    gathering("np.array([])", "        whole = np.append(whole, float(batch.sum()))"),
)
CASES.fixed(
    "a lone row stays flat",
    gathering("np.zeros(3)", "        whole = np.vstack((whole, batch))"),
    "if len(whole_parts) > 1:",
)
CASES.fixed(
    "at the front along an axis",
    gathering("np.empty((2, 0))", "        whole = np.concatenate([batch, whole], axis=1)"),
    "whole_parts[::-1], axis=1",
)
CASES.fixed(
    "break and continue",
    gathering(
        "np.empty((0, 3))",
        f"        if batch[0, 0] < 0.3:\n            continue\n{JOIN}\n"
        "        if batch[0, 1] > 0.95:\n            break",
    ),
    safety="safe",
)
CASES.fixed(
    "none at first",
    gathering(
        "None",
        "        if whole is None:\n            # the first\n            whole = batch[0]\n"
        "        else:\n            whole = np.vstack([whole, batch[0]])",
    ),
    "# the first",
    "whole_parts = []",
)
CASES.fixed(
    "none at first in one expression",
    gathering("None", "        whole = batch if whole is None else np.concatenate([whole, batch])"),
)
CASES.fixed(
    "nested loops",
    gathering(
        "np.empty((0, 3))",
        "        for row in batch:\n            whole = np.concatenate([whole, row[None]])",
    ),
    "\n    whole = np.concatenate(whole_parts)",
)
CASES.fixed(
    "a name that is taken",
    gathering("whole_parts = None\n    whole = np.empty((0, 3))", JOIN),
    "whole_parts_2 = [whole]",
    safety="safe",
)
CASES.fixed(
    "on self",
    """
    class Store:
        def __init__(self):
            self.rows = np.empty((0, 3))

        def fill(self, batches):
            for batch in batches:
                self.rows = np.concatenate([self.rows, batch])


    store = Store()
    store.fill(rng.rand(30, 2, 3))
    print(store.rows)
    """,
    "rows_parts = [self.rows]",
)
CASES.fixed(
    "insert at the front",
    gathering("[]", "        whole.insert(0, batch.sum())"),
    "whole.reverse()",
    safety="safe",
)
CASES.fixed(
    "a sum of lists",
    "print(sum([row.tolist() for row in rng.rand(9, 2)], []))\n",
    "import itertools\n\nimport numpy",
    "from_iterable(row.tolist() for row",
    safety="safe",
)
CASES.declined(
    "a reused buffer",
    gathering(
        "np.empty((0, 3))\n    buffer = np.zeros((2, 3))",
        "        buffer[:] = batch\n        whole = np.concatenate([whole, buffer[:1]])",
    ),
    "changed in place",
)
CASES.declined(
    "its length is read",
    gathering("np.empty((0, 3))", JOIN + "\n        if len(whole) > 9:\n            break"),
    "reads the whole",
)
CASES.declined(
    "a handler skips bad pieces",
    gathering(
        "np.empty((0, 3))",
        f"        try:\n    {JOIN}\n        except ValueError:\n            pass",
    ),
    "expect the join to fail",
)
CASES.declined(
    "an interrupt keeps what there is",
    """
    whole = np.empty((0, 3))
    try:
        for batch in rng.rand(500, 2, 3):
            whole = np.concatenate([whole, batch])
    except KeyboardInterrupt:
        pass
    print(whole)
    """,
    "an exception could skip",
)
CASES.declined(
    "a function sees the global",
    """
    def report():
        print(whole.shape)


    whole = np.empty((0, 3))
    for batch in rng.rand(500, 2, 3):
        whole = np.concatenate([whole, batch])
        report()
    """,
    "another function can see it",
)
CASES.declined(
    "one line",
    """
    whole = np.empty((0, 3))
    for batch in rng.rand(500, 2, 3): whole = np.concatenate([whole, batch])
    """,
    "lines of its own",
)
CASES.declined(
    "the list has entries already",
    gathering("[1, 2]", "        whole.insert(0, batch.sum())"),
    "may not start empty",
)

CASES.about("quadratic-growth", TORCH)
SMOOTHING = """
model = torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
level = torch.zeros(3)
alias = level.view(1, 3)
curve = torch.empty(0)
for batch in torch.randn(30, 3):
    {}
    curve = torch.cat([curve, {}])
"""
for how, (update, piece) in {
    "the piece's own method": ("pass", "level.mul_(0.9).add_(batch)"),
    "a function": ("torch.relu_(level)", "level"),
    "an operator": ("level += batch", "level[:2]"),
    "a view": ("level.detach().reshape(-1).lerp_(batch, 0.1)", "level"),
    "an earlier alias": ("alias.copy_(batch)", "level.detach()"),
    "what it is a view of": ("level[0] = batch[0]", "alias.squeeze(0)"),
    "out=": ("pass", "torch.add(level, batch, out=level)"),
    "an optimizer": ("optimizer.step()", "model.bias.detach()"),
}.items():
    CASES.declined(f"updated through {how}", SMOOTHING.format(update, piece), "changed in place")
CASES.fixed(
    "a copy of what is updated",
    SMOOTHING.format("level += batch", "level.clone()") + "print(curve)\n",
    "curve_parts.append(level.clone())",
)
CASES.fixed(
    "gradients flow through the join",
    """
    model = torch.nn.Linear(3, 2)
    outputs = torch.empty(0)
    for batch in torch.randn(30, 4, 3):
        outputs = torch.cat((outputs, model(batch)), dim=0)
    outputs.square().sum().backward()
    print(outputs.shape, model.bias.grad)
    """,
    "torch.cat(outputs_parts, dim=0)",
)


def test_the_fix_keeps_the_results(fixed_case, assert_fixed):
    assert_fixed(fixed_case)


def test_a_failed_precondition_leaves_advice_only(declined_case, assert_declined):
    assert_declined(declined_case)
