"""The fixes for data that is sent, searched, made dense, uploaded, converted or loaded slowly."""

from fix_cases import NUMPY, TORCH, Cases

CASES = Cases()

WORDS = """\
import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import Pool

with open("words.json", "w") as file:
    json.dump(["to", "be", "or", "not", "to", "be"], file)
documents = [" ".join(["to", "be", "or"][: it % 3 + 1]) for it in range(30)]
"""
CASES.about("embedded-data", WORDS)
TASKS = """
def encode(document, words):
    {}
    return [words.index(word) for word in document.split()]


def main():
    with open("words.json") as file:
        words = json.load(file)
    with {} as pool:
        {}


main()
"""
for form, (pool, line) in {
    "apply_async": ("Pool(1)", "[pool.apply_async(encode, (it, words)).get() for it in documents]"),
    "submit": (
        "ProcessPoolExecutor(1)",
        "[pool.submit(encode, it, words).result() for it in documents]",
    ),
    "starmap": ("Pool(1)", "pool.starmap(encode, [(it, words) for it in documents])"),
}.items():
    CASES.fixed(form, TASKS.format("pass", pool, f"print({line})"), "initargs=(words,)")
STARMAP = "pool.starmap(encode, [(it, words) for it in documents])"
CASES.declined(
    "a task changes it", TASKS.format("words.pop()", "Pool(1)", STARMAP), "changes its own copy"
)
CASES.declined(
    "changed once the pool runs",
    TASKS.format("pass", "Pool(1)", f"words.sort()\n        {STARMAP}"),
    "after the pool has started",
)
CASES.declined(
    "an initializer is there", TASKS.format("pass", "Pool(1, print)", STARMAP), "has an initializer"
)

CASES.about("linear-lookup", WORDS + "words = open('words.json').read().split('\"')\n")
EACH = "for document in documents:\n    for word in document.split():\n        {}\n"
CASES.fixed(
    "the first duplicate wins",
    EACH.format("print(words.index(word), words.index('be'))"),
    "print(words_positions[word], words_positions['be'])",
)
CASES.fixed("membership", EACH.format("print(word not in words)"), "set(words)\nfor document")
CASES.declined(
    "ValueError is caught",
    EACH.format(
        "try:\n            words.index(word)\n        except ValueError:\n            pass"
    ),
    "another exception",
)
CASES.declined(
    "changed by a helper while searched",
    "def learn(known, word):\n    known.append(word)\n\n\n"
    + EACH.format("if word not in words:\n            learn(words, word)"),
    "changes in the loop",
)
CASES.declined(
    "changed through an alias made before the loop",
    "known = words\n" + EACH.format("if word not in words:\n            known.append(word)"),
    "changes in the loop",
)
CASES.declined(
    "a list that may be None",
    EACH.format("print(words is not None and word in words)"),
    "may be missing",
)
CASES.declined(
    "a property over a list that grows",
    """
    class Lexicon:
        def __init__(self):
            self.extra = []

        @property
        def known(self):
            return open("words.txt").read().split() + self.extra

        def learn(self):
            for word in open("words.txt"):
                if word not in self.known:
                    self.extra.append(word)
    """,
    "computed from what the loop changes",
)
CASES.declined("lists as items", EACH.format("print([word] in words)"), "cannot be hashed")

CASES.about("linear-lookup", "from transformers import AutoTokenizer\n")
CASES.declined(
    "a vocabulary that grows",
    """
    tokenizer = AutoTokenizer.from_pretrained("tokenizer")
    for word in open("words.txt"):
        if word not in tokenizer.vocab:
            tokenizer.add_tokens(word)
    """,
    "changes in the loop",
)

CASES.about("dense-before-sparse", "import scipy.sparse\n" + NUMPY)
SHOW = "print(type(graph), graph.dtype, graph.nnz, graph.data.tolist(), graph.indices)\n"
SCALED = """
weights = rng.randint(0, 4, (6, 6))
scaled = weights / weights.max()
graph = scipy.sparse.csr_matrix(scaled)
"""
CASES.fixed("whole numbers", SCALED + SHOW, "graph.data = graph.data / weights.max()")
CASES.declined(
    "scaled earlier", SCALED.replace("graph =", "weights = weights.T\ngraph ="), "just before"
)

STEPS = """
model = torch.nn.Linear(4, 4).to(device)
offsets = torch.ones(4)
for batch in torch.randn(200, 2, 4, device=device):
    output = model(batch)
    {}
    (output * extra).sum().backward()
print(model.bias.grad, extra.dtype)
"""
CASES.about("host-then-device", TORCH)
CASES.fixed(
    "a device and a type",
    STEPS.format("extra = torch.ones(batch.shape).to(device, torch.float64)"),
    "torch.ones(batch.shape, dtype=torch.float64, device=device)",
    safety="safe",
)
CASES.fixed(
    "in two statements",
    STEPS.format("extra = torch.ones(batch.shape)\n    extra = extra.to(device)"),
    "device=device)\n    (output",
    safety="safe",
)
CASES.fixed(
    "random numbers, through a view",
    STEPS.format("extra = torch.rand(len(batch)).unsqueeze(1).to(device)"),
    "torch.rand(len(batch), device=device).unsqueeze(1)\n",
)
CASES.fixed("the same data", STEPS.format("extra = offsets.to(device)"), "to(device)\nfor")
CASES.declined(
    "a leaf on the host",
    STEPS.format("extra = torch.ones(batch.shape, requires_grad=True).to(device)"),
    "other options",
)
CASES.declined(
    "the copy is changed",
    STEPS.format("extra = offsets.to(device)\n    extra.mul_(2)"),
    "its own copy",
)

CASES.about("tensor-from-list", "import torch\n" + NUMPY)
CONVERT = """
for batch in rng.rand(30, 4):
    images = [np.full((2, 2), value, dtype=np.float32) for value in batch]
    print(repr({}))
"""
CASES.fixed("the type is kept", CONVERT.format("torch.tensor(images)"), "tensor(np.array(images))")
CASES.fixed("a typed constructor", CONVERT.format("torch.FloatTensor(images)"))
CASES.declined(
    "slices that may be lists",
    """
    def windows(series, batches):
        for batch in batches:
            yield torch.tensor([series[i : i + 3] for i in batch])
    """,
    "plain lists",
)

CASES.about("loader-config", TORCH + "from torch.utils.data import DataLoader\n")
EPOCHS = """
def train(dataset, workers):
    loader = DataLoader(
        dataset,
        num_workers={},  # few
    )
    for epoch in range(3):
        {}
        for batch in loader:
            print(batch)


train([1, 2], 1)
train([3], 0)
"""
CASES.fixed(
    "there may be no workers",
    EPOCHS.format("workers", "print(epoch)"),
    "# few\n        persistent_workers=workers > 0,\n",
)
CASES.fixed(
    "a full line",
    """
    loader = DataLoader([1, 2], batch_size=1, shuffle=False, drop_last=False, num_workers=1)
    for epoch in range(3):
        for batch in loader:
            print(batch)
    """,
    "num_workers=1,\n                    persistent_workers=True)",
)
CASES.declined(
    "the data set changes", EPOCHS.format("2", "dataset.set_epoch(epoch)"), "changed between epochs"
)


def test_the_fix_keeps_the_results(fixed_case, assert_fixed):
    assert_fixed(fixed_case)


def test_a_failed_precondition_leaves_advice_only(declined_case, assert_declined):
    assert_declined(declined_case)
