"""Generated speech: each phoneme is a fixed spectrum, held for a few noisy frames."""

import numpy as np

NUM_PHONEMES = 8
NUM_FEATURES = 13
PHONEMES_PER_UTTERANCE = 4
FRAMES_PER_PHONEME = 2


def make_batches(count, batch_size, seed):
    """Return `count` pairs of time-major frames and their transcripts."""
    rng = np.random.RandomState(seed)
    spectra = rng.randn(NUM_PHONEMES, NUM_FEATURES)
    batches = []
    for _ in range(count):
        transcripts = [
            rng.permutation(NUM_PHONEMES)[:PHONEMES_PER_UTTERANCE] for _ in range(batch_size)
        ]
        frames = np.repeat(spectra[np.array(transcripts)], FRAMES_PER_PHONEME, axis=1)
        frames += 0.8 * rng.randn(*frames.shape)
        batches.append((frames.transpose(1, 0, 2).astype(np.float32), transcripts))
    return batches


def to_sparse(sequences):
    """Return the indices, values and shape that feed a sparse placeholder."""
    indices = [(row, i) for row, sequence in enumerate(sequences) for i in range(len(sequence))]
    values = [label for sequence in sequences for label in sequence]
    shape = (len(sequences), max(len(sequence) for sequence in sequences))
    return np.reshape(indices, (-1, 2)).astype(np.int64), np.array(values, np.int32), shape
