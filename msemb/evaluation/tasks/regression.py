"""The linear probe: multinomial logistic regression on frozen vectors."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, one_hot

L2_PENALTY = 100.0
"""The regularization strength for whitened features and a summed loss. It is the same for every model and task."""
COVARIANCE_SHRINKAGE = 0.1
"""Whitening adds this fraction of the mean variance to the diagonal, to avoid amplifying noise."""
MAX_ITERATIONS = 300
"""L-BFGS converges in about 50 iterations on the built-in benchmarks."""


def fit_and_predict(vectors: Tensor, rows: Tensor, labels: Tensor, train_mask: Tensor) -> Tensor:
    """Fit the probe on the training items, and return the predicted class of every item `[items]`.

    Tokens repeat, so the weights multiply each distinct vector once, and each item sums its rows of the product.
    Computation is in float64, so that devices agree.

    Args:
        vectors: The distinct input vectors `[unique, dim]`.
        rows: `[items, slots]`. An item's features are the concatenation of these rows of `vectors`.
        labels: The gold class indices `[items]`.
        train_mask: Bool `[items]`: the items to fit on.
    """
    from scipy.optimize import minimize

    vectors = whiten_vectors(vectors.double(), rows[train_mask])
    slot_count, class_count = rows.shape[1], int(labels.max()) + 1
    # The product of vectors and weights has one row of logits for each (vector, slot) pair.
    logit_rows = rows * slot_count + torch.arange(slot_count, device=rows.device)
    train_vector_ids, train_rows = rows[train_mask].unique(return_inverse=True)
    train_logit_rows = train_rows * slot_count + torch.arange(slot_count, device=rows.device)
    train_vectors, targets = vectors[train_vector_ids], one_hot(labels[train_mask], class_count).double()
    log_prior = (targets.mean(dim=0) + 1e-9).log()

    def unpack_parameters(parameters: np.ndarray) -> tuple[Tensor, Tensor]:
        flat = torch.from_numpy(parameters).to(vectors.device)
        return flat[class_count:].view(-1, slot_count * class_count), flat[:class_count] + log_prior

    def compute_logits(inputs: Tensor, input_rows: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        return embedding_bag(input_rows, (inputs @ weights).view(-1, class_count), mode="sum") + bias

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = unpack_parameters(parameters)
        log_probabilities = compute_logits(train_vectors, train_logit_rows, weights, bias).log_softmax(dim=1)
        loss = L2_PENALTY / 2 * weights.square().sum() - log_probabilities.flatten() @ targets.flatten()
        logit_gradients = log_probabilities.exp_().sub_(targets)
        row_gradients = logit_gradients.new_zeros(len(train_vectors) * slot_count, class_count)
        for slot_rows in train_logit_rows.T:
            row_gradients.scatter_add_(0, slot_rows[:, None].expand_as(logit_gradients), logit_gradients)
        weight_gradient = train_vectors.T @ row_gradients.view(len(train_vectors), -1) + L2_PENALTY * weights
        gradient = torch.cat([logit_gradients.sum(dim=0), weight_gradient.flatten()])
        return float(loss) / len(targets), gradient.cpu().numpy() / len(targets)

    initial_parameters = np.zeros(class_count + vectors.shape[1] * slot_count * class_count)
    result = minimize(
        compute_loss_and_gradient, initial_parameters, jac=True, method="L-BFGS-B", options={"maxiter": MAX_ITERATIONS}
    )
    return compute_logits(vectors, logit_rows, *unpack_parameters(result.x)).argmax(dim=1)


def whiten_vectors(vectors: Tensor, rows: Tensor) -> Tensor:
    """Whiten `vectors` with the mean and covariance of `vectors[rows]`.

    This makes `L2_PENALTY` comparable across models, and speeds up convergence.
    """
    frequencies = rows.flatten().bincount(minlength=len(vectors)).to(vectors) / rows.numel()
    vectors = vectors - frequencies @ vectors
    covariance = (vectors.T * frequencies) @ vectors
    covariance.diagonal().add_(COVARIANCE_SHRINKAGE * covariance.diagonal().mean() + 1e-12)
    cholesky_factor = torch.linalg.cholesky(covariance).T
    return torch.linalg.solve_triangular(cholesky_factor, vectors, upper=True, left=False).contiguous()
