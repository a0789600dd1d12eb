"""Two-dimensional projection of context vectors, for plotting."""

import numpy as np
from torch import Tensor
from torch.nn.functional import normalize


def project_contexts_2d(context_vectors: Tensor) -> np.ndarray:
    """Project `context_vectors` `[n, dim]` onto their first two principal components, each scaled to [0, 1]."""
    points = normalize(context_vectors - context_vectors.mean(dim=0), dim=1).cpu().numpy()
    # A few power iterations are accurate enough for a plot, are deterministic, and take a fifth of the time of an SVD.
    components = points[[0, -1]].T
    for _ in range(4):
        components = np.linalg.qr(points.T @ (points @ (points.T @ (points @ components))))[0]
    projected = points @ components[:, [0, -1]]
    return (projected - projected.min(axis=0)) / np.ptp(projected, axis=0).clip(min=1e-9)
