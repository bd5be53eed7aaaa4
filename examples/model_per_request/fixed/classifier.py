import functools

import torch


@functools.lru_cache(maxsize=None)
def load_model(model_path):
    return torch.jit.load(model_path)


def classify(model_path, text):
    """Return the probability of each class, as a tensor of one row."""
    model = load_model(model_path)
    with torch.no_grad():
        return model(text.split()).softmax(dim=1)
