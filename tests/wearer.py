"""A simulated wearable: three activities, each with its own posture and its own axis of movement."""

import numpy as np

POSTURES = np.array([[0, 0, 1], [0.8, 0, 0.6], [0, 0.6, 0.8]])
UPSIDE_DOWN = np.kron(np.eye(2), np.diag([1, -1, -1])).astype(np.float32)


def recordings(repeats, seed=0):
    random, y = np.random.default_rng(seed), np.arange(3 * repeats) % 3
    phase = np.arange(40) * (0.3 + 0.3 * y[:, None]) + random.uniform(0, 7, (len(y), 1))
    swing = (np.sin(phase) + 0.5 * np.cos(2 * phase))[:, None] * (0.05 + 0.2 * y[:, None, None])
    acceleration = POSTURES[y][:, :, None] + np.eye(3)[y][:, :, None] * swing
    x = np.concatenate([acceleration, np.roll(np.eye(3), 1, 1)[y][:, :, None] * 2 * swing], 1)
    return (x + random.normal(0, 0.03, x.shape)).astype(np.float32), y
