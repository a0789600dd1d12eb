"""A scikit-learn transformer that embeds texts."""

import zlib
from collections.abc import Iterable
from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from msemb.embeddings.sense_vectors import TextOrTokens
from msemb.errors import MsembError
from msemb.files import PathName
from msemb.inference.loading import load
from msemb.inference.model import Model

_FINGERPRINT_ROW_COUNT = 100


class SenseVectorizer(TransformerMixin, BaseEstimator):
    """Transform each text into the mean of its words' sense vectors, as `Model.embed` does.

    Args:
        model: A `Model`, which is pickled with the vectorizer; or a path for `msemb.load`, in which case only the path
            is pickled, and the model is loaded again on first use.
        senses: If False, average global vectors instead, as a baseline.
        infer: Whether to infer vectors for unknown words from their character n-grams.
    """

    _model: Model | None
    """None after unpickling, until the path `model` is loaded again."""

    def __init__(self, model: Model | PathName, senses: bool = True, infer: bool = False) -> None:
        self.model = model
        self.senses = senses
        self.infer = infer

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # As in `CountVectorizer`: the input is text, and not a numeric matrix.
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Iterable[TextOrTokens], y: Any = None) -> Self:
        """Load the model. `X` and `y` are ignored."""
        self._model = self.model if isinstance(self.model, Model) else load(self.model)
        self._fingerprint = _compute_fingerprint(self._model)
        return self

    @property
    def model_(self) -> Model:
        """The model that `fit` loaded."""
        check_is_fitted(self)
        if self._model is None:
            assert not isinstance(self.model, Model)
            model = load(self.model)
            if _compute_fingerprint(model) != self._fingerprint:
                raise MsembError(
                    f"model={self.model} is not the model that this SenseVectorizer was fitted with; restore that "
                    "model, or fit the pipeline again"
                )
            self._model = model
        return self._model

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_model" in state and not isinstance(self.model, Model):
            state["_model"] = None
        return state

    def transform(self, X: Iterable[TextOrTokens]) -> np.ndarray:
        """Return the vectors `[texts, dim]` of `X`: an iterable of texts, or an `(n, 1)` array or data frame."""
        check_is_fitted(self)
        if isinstance(X, str):
            raise MsembError("X: expected a list of texts, found one text")
        if getattr(X, "ndim", 1) == 2:
            if (column_count := cast(np.ndarray, X).shape[1]) != 1:
                raise MsembError(f"X: expected one column of texts, found {column_count} columns")
            X = np.asarray(X)[:, 0]
        return self.model_.embed(X, senses=self.senses, infer=self.infer)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return one name per dimension. `input_features` is ignored."""
        return np.array([f"sense{index}" for index in range(self.model_.dim)], object)


def _compute_fingerprint(model: Model) -> tuple[int, int]:
    """Return the vocabulary size, and a checksum that differs after retraining, or after editing a word's senses."""
    lexicon, checksum = model.lexicon, 0
    for tensor in (
        lexicon.word_vectors[:_FINGERPRINT_ROW_COUNT],
        lexicon.stored_sense_counts,
        lexicon.sense_token_counts,
    ):
        if tensor is not None:
            checksum = zlib.crc32(tensor.cpu().numpy().tobytes(), checksum)
    return len(model), checksum
