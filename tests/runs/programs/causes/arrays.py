"""Each job wastes its time on the line that names a cause. One that names none is honest work."""

import collections
import copy
import sys

import numpy as np

rng = np.random.default_rng(0)


def list_membership():
    known = [f"word{number}" for number in range(20_000)]
    words = [f"word{number}" for number in rng.integers(0, 40_000, 7000)]
    kept = 0
    for word in words:
        if word in known:  # linear-search
            kept += 1


def position_in_list():
    classes = [f"class{number}" for number in range(8000)]
    labels = [classes[number] for number in rng.integers(0, 8000, 25_000)]
    return [classes.index(label) for label in labels]  # linear-search


def scan_for_a_record():
    records = [{"id": number, "size": number % 7} for number in range(4000)]

    def size_of(key):
        for record in records:  # linear-search
            if record["id"] == key:
                return record["size"]
        return None

    return sum(size_of(key) for key in rng.integers(0, 4000, 16_000).tolist())


def mask_per_key():
    groups, values = rng.integers(0, 6000, 500_000), rng.random(500_000)
    means = []
    for group in range(6000):
        means.append(values[groups == group].mean())  # linear-search


def grown_by_joining():
    rows = np.empty((0, 64))
    for _ in range(800):
        rows = np.concatenate([rows, np.ones((16, 64))])  # quadratic-growth


def mean_of_the_history():
    history, means = [], []
    for value in rng.random(10_000).tolist():
        history.append(value)
        means.append(np.mean(history))  # quadratic-growth


def each_document_joined_again():
    for _ in range(12):
        pieces = []
        for piece in rng.integers(0, 5000, 1200).tolist():
            pieces.append(piece)
            text = " ".join(map(str, pieces))  # quadratic-growth
            text.endswith("0")


def unchanged_factorisation():
    matrix = rng.random((300, 300))
    for _ in range(130):
        vector = rng.random(300)
        strengths, axes = np.linalg.eigh(matrix)  # repeated-work
        axes @ (vector / strengths)


def unchanged_part_of_a_line():
    table = rng.random((20_000, 64))
    for _ in range(500):
        query = rng.random(64)
        scores = (table / np.linalg.norm(table, axis=1, keepdims=True)) @ query  # repeated-work
        scores.argmax()


class Corpus:
    def __init__(self):
        self.documents = [[0] * (number % 9) for number in range(20_000)]

    def __len__(self):
        return sum(len(document) for document in self.documents)  # repeated-work

    def draw(self):
        return rng.integers(len(self))


def length_summed_again():
    corpus = Corpus()
    return [corpus.draw() for _ in range(1700)]


def filter_bank(size):
    grid = np.linspace(0, 1, size)
    return np.exp(-((grid[:, None] - grid) ** 2))


def same_arguments():
    for _ in range(3000):
        bank = filter_bank(400)  # repeated-work
        bank @ rng.random(400)


def pairs_in_python():
    points = rng.random((700, 3))
    distances = np.zeros((700, 700))
    for first in range(700):
        for second in range(700):
            offset = points[first] - points[second]
            distances[first, second] = np.linalg.norm(offset)  # per-item-work


def pixels_in_python():
    image = rng.random((2200, 2200))
    mask = np.zeros(image.shape, bool)
    for row in range(2200):
        for column in range(2200):
            mask[row, column] = image[row, column] > 0.5  # per-item-work


def callback_per_row():
    return np.apply_along_axis(np.std, 1, rng.random((100_000, 8)))  # per-item-work


def sorted_for_the_best():
    for _ in range(130):
        scores = rng.random(400_000)
        best = np.argsort(scores)[-10:]  # slow-path
        best.sum()


def integer_product():
    for _ in range(5):
        counts = rng.integers(0, 5, (650, 650))
        together = counts @ counts.T  # slow-path
        print(together.max())


def general_power():
    for _ in range(50):
        values = rng.random(500_000) - 0.5
        np.sum(values**3)  # slow-path


def copied_to_read_a_row():
    table = rng.random((4000, 1000))
    for row in range(600):
        table[row, 0] = 0
        np.array(table)[row].sum()  # needless-copy


def taken_from_columns():
    rows = np.asfortranarray(rng.random((20_000, 50)))
    for _ in range(2200):
        np.take(rows, rng.integers(0, 20_000, 64), axis=0)  # needless-copy


class Catalogue:
    def __init__(self):
        self.names = [f"item{number}" for number in range(5000)]

    @property
    def numbers(self):
        return dict(zip(self.names, range(5000), strict=True))


def table_built_for_one_entry():
    catalogue, total = Catalogue(), 0
    for name in catalogue.names:
        total += catalogue.numbers[name]  # repeated-work


def list_converted_each_time():
    memory = [rng.random(16) for _ in range(20_000)]
    for step in range(500):
        memory[step] = rng.random(16)
        batch = np.array(memory)[rng.integers(0, 20_000, 32)]  # needless-copy
        batch.mean()


def deep_copies():
    state = {"seen": [{"step": number} for number in range(3000)], "count": 0}
    for _ in range(350):
        state = copy.deepcopy(state)  # needless-copy
        state["count"] += 1


def read_only_on_an_interval():
    for step in range(160):
        weights = rng.random((300, 300))
        spectrum = np.linalg.svd(weights, compute_uv=False)  # unused-work
        if step % 50 == 0:
            print(spectrum[0])


def read_in_one_branch(mode="plain"):
    for _ in range(160):
        signal = rng.random((300, 300))
        plain = signal.mean(axis=0)
        spectral = np.linalg.svd(signal, compute_uv=False)  # unused-work
        if mode == "spectral":
            print(spectral.sum())
        else:
            plain.sum()


def whole_then_cropped():
    for _ in range(100):
        image = rng.random((700, 700), dtype=np.float32).astype(float)
        toned = np.tanh(np.log1p(np.sin(image) + 2))  # unused-work
        patch = toned[100:132, 100:132]
        patch.sum()


def honest_products():
    weights = rng.random((500, 500))
    for _ in range(150):
        weights = np.cos(weights @ weights)


def honest_descent():
    rows, targets = rng.random((5000, 100)), rng.random(5000)
    weights = np.zeros(100)
    for _ in range(4000):
        batch = rng.integers(0, 5000, 256)
        errors = rows[batch] @ weights - targets[batch]
        weights -= 1e-4 * rows[batch].T @ errors


def honest_time_steps():
    field = rng.random((24, 24))
    for _ in range(40_000):
        around = np.roll(field, 1, 0) + np.roll(field, -1, 0)
        change = around - 2 * field
        field += 0.1 * change


def honest_walk_of_fixed_columns():
    users, items = (rng.integers(0, 999, 1_500_000).tolist() for _ in range(2))
    return [len(f"{user}:{item}".split(":")) for user, item in zip(users, items, strict=True)]


def honest_clustering():
    points = rng.random((20_000, 16))
    centres = points[:12].copy()
    for _ in range(240):
        nearest = ((centres**2).sum(1) - points @ (2 * centres.T)).argmin(1)
        for cluster in range(12):
            centres[cluster] = points[nearest == cluster].mean(0)


def honest_window():
    window = np.zeros((2000, 64))
    for _ in range(6000):
        window = np.concatenate([window[1:], rng.random((1, 64))])
        np.tanh(window[::2]).sum()


def honest_counting():
    texts = [" ".join(map(str, row)) for row in rng.integers(0, 5000, (20_000, 60)).tolist()]
    counts = collections.Counter()
    for text in texts:
        counts.update(text.split())
    return [[counts[word] for word in text.split()] for text in texts]


def honest_sorting():
    for _ in range(70):
        values = rng.random(400_000)
        order = np.argsort(values)
        np.cumsum(values[order])


globals()[sys.argv[1]]()
