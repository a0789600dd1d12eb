"""The published models. Each multi-sense model here assigns senses online, while its vectors train."""

import math
from typing import ClassVar

import torch
from torch import Tensor

from msemb.models.base import Evidence, SenseRule, SenseStage
from msemb.models.objectives import CBOW


def draw(weights: Tensor, uniform_samples: Tensor) -> Tensor:
    """Sample one column index `[n]` from each row of `weights`, by inverse transform sampling.

    Args:
        weights: `[n, senses]`, unnormalized probabilities.
        uniform_samples: `[n]`, uniform in [0, 1).
    """
    cumulative_weights = weights.cumsum(dim=1)
    return (cumulative_weights[:, :-1] <= uniform_samples[:, None] * cumulative_weights[:, -1:]).sum(dim=1)


class Word2VecSkipGram(SenseRule, name="skipgram"):
    """Skip-gram (Mikolov et al., 2013): a word predicts its context words."""


class Word2VecCBOW(SenseRule, name="cbow"):
    """CBOW (Mikolov et al., 2013): the mean of the context words predicts the target word."""

    objective = CBOW


class OnlineSenseRule(SenseRule):
    """A rule that assigns a sense to every training token. Its methods must not cause a device-to-host sync."""

    sense_stage = SenseStage.ONLINE
    is_nonparametric: ClassVar[bool] = False
    """Whether a word starts with one sense and gains more in training. Otherwise k-means initializes all senses."""
    is_two_stage: ClassVar[bool] = False
    """Whether the global vectors and the centroids are frozen after the warm-up, and contexts are IDF-weighted."""
    assigns_by_sense_vectors: ClassVar[bool] = False
    """Whether assignment depends on the sense vectors, not on the centroids. Such a rule stops choosing a sense whose
    update overshot, so batched engines damp its updates more."""
    init_offset_scale: ClassVar[float] = 0.0
    """The initial offset of a new sense vector toward its contexts, relative to the vector's norm."""

    def choose(self, evidence: Evidence, uniform_samples: Tensor) -> Tensor:
        """Return an existing sense `[n]` for each token. `uniform_samples` `[n]` are uniform in [0, 1)."""
        raise NotImplementedError

    def requests_new_sense(self, evidence: Evidence, uniform_samples: Tensor, threshold: Tensor) -> Tensor:
        """Return a mask `[n]` of the tokens that request a new sense. Only nonparametric rules implement this."""
        raise NotImplementedError


class NearestCentre(OnlineSenseRule, name="mssg"):
    """MSSG (Neelakantan et al., 2014): a token gets the sense whose centroid is nearest to its context."""

    def choose(self, evidence: Evidence, uniform_samples: Tensor) -> Tensor:
        return evidence.match.argmax(dim=1)


class NonparametricNearestCentroid(NearestCentre, name="np_mssg"):
    """NP-MSSG (Neelakantan et al., 2014): a context that is far from every centroid creates a sense."""

    is_nonparametric = True

    def requests_new_sense(self, evidence: Evidence, uniform_samples: Tensor, threshold: Tensor) -> Tensor:
        return evidence.match.amax(dim=1) < threshold


class MultiSenseCBOW(NearestCentre, name="ms_cbow"):
    """Multi-sense CBOW (Zheng et al.): the context words predict the sense with the nearest centroid."""

    objective = CBOW


class ClusterThenTrain(NearestCentre, name="huang"):
    """Huang et al. (2012): cluster the contexts once, then train on the sense-labeled corpus."""

    is_two_stage = True


class ExpectationMaximization(OnlineSenseRule, name="em"):
    """Tian et al. (2014): a sense's posterior is its prior times the likelihood of the context words.

    Each token trains one sense sampled from the posterior, which gives the EM gradient in expectation.
    """

    assigns_by_sense_vectors = True
    init_offset_scale = 0.3

    def compute_log_joint(self, evidence: Evidence) -> Tensor:
        """Return the unnormalized log posterior `[n, senses]`."""
        # Under negative sampling, a dot product converges to log(p(word | sense) / p(word)) - log(negatives).
        return (
            evidence.counts.log()
            + evidence.dot_product_sums
            + evidence.context_sizes * math.log(self.settings.negatives)
        )

    def posterior(self, evidence: Evidence) -> Tensor:
        return self.compute_log_joint(evidence).softmax(dim=1)

    def choose(self, evidence: Evidence, uniform_samples: Tensor) -> Tensor:
        return draw(self.posterior(evidence), uniform_samples)


class ChineseRestaurantProcess(ExpectationMaximization, name="crp"):
    """Li and Jurafsky (2015): like `em`, but a token may also sample a new sense, with prior weight `model.gamma`."""

    is_nonparametric = True

    def requests_new_sense(self, evidence: Evidence, uniform_samples: Tensor, threshold: Tensor) -> Tensor:
        # A new sense predicts context words at their unigram rate, so its likelihood ratio is 1.
        log_odds = math.log(self.settings.model.gamma) - self.compute_log_joint(evidence).logsumexp(dim=1)
        return uniform_samples < torch.sigmoid(log_odds)
