"""Short recordings of ten tones, in noise."""

import numpy as np

CLASSES, LENGTH = 10, 256


class Recordings:
    def __init__(self, count=3200):
        rng = np.random.default_rng(0)
        self.labels = rng.integers(CLASSES, size=count)
        tones = np.sin(np.outer(self.labels + 1, np.linspace(0, 20, LENGTH)))
        self.waves = (tones + rng.normal(0, 3, tones.shape)).astype("float32")

    def __len__(self):
        return len(self.waves)

    def __getitem__(self, index):
        wave = self.waves[index] / self.waves.std()
        return wave, self.labels[index]
