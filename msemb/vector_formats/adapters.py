"""Convert a model's vectors to gensim and PyTorch objects."""

from typing import TYPE_CHECKING

import torch

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.vector_formats.export_rows import ExportRows

if TYPE_CHECKING:
    from gensim.models import KeyedVectors


class LabeledEmbedding(torch.nn.Embedding):
    """An `nn.Embedding` with row labels: `labels[row]` is `bank` or `bank#1`, and `index[label]` is the row."""

    labels: list[str]
    index: dict[str, int]


def to_torch_embedding(model: SenseVectors, vectors: str) -> LabeledEmbedding:
    """Return a trainable copy of the vectors of `model`. `vectors` is `global`, `senses` or `both`."""
    rows = ExportRows(model, vectors)
    embedding = LabeledEmbedding.from_pretrained(rows.build_matrix(), freeze=False)
    embedding.labels = rows.labels
    embedding.index = {label: row_index for row_index, label in enumerate(rows.labels)}
    return embedding


def to_keyed_vectors(model: SenseVectors, vectors: str) -> "KeyedVectors":
    """Return a copy of the vectors of `model`, keyed by label. `vectors` is `global`, `senses` or `both`."""
    rows = ExportRows(model, vectors)
    try:
        from gensim.models import KeyedVectors
    except ImportError as error:
        raise MsembError(
            f"to_gensim() needs gensim, which can't be imported ({error}). conda-forge has it for Python 3.14. "
            "Alternatively, export(path) writes a file that gensim's load_word2vec_format reads in any environment"
        ) from error

    keyed_vectors = KeyedVectors(rows.dim)
    keyed_vectors.add_vectors(rows.labels, rows.build_matrix().numpy())
    return keyed_vectors
