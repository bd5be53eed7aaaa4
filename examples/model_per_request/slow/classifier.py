import torch


def classify(model_path, text):
    """Return the probability of each class, as a tensor of one row."""
    model = torch.jit.load(model_path)
    with torch.no_grad():
        return model(text.split()).softmax(dim=1)
