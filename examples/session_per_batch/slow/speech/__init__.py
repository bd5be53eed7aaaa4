from speech.data import NUM_FEATURES, NUM_PHONEMES, make_batches, to_sparse
from speech.metrics import edit_distance
from speech.model import AcousticModel

__all__ = [
    "NUM_FEATURES",
    "NUM_PHONEMES",
    "AcousticModel",
    "edit_distance",
    "make_batches",
    "to_sparse",
]
