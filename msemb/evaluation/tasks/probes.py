"""Extrinsic tasks: the same linear probe on global vectors, and on the sense vectors selected by context."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize, pad

from msemb.contexts.windows import extract_windows
from msemb.corpus import LINE_END
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.evaluation.datasets.items import LabeledText, TaggedSentence
from msemb.evaluation.metrics import compute_f1
from msemb.evaluation.tasks.base import Prediction, Task, get_requested_windows
from msemb.evaluation.tasks.regression import fit_and_predict
from msemb.settings.evaluate import EvaluateSettings
from msemb.tagging.assignment import assign_senses


class ProbeTask[Item](Task[Item]):
    """A task whose probe is fitted on the subset "train", which is not reported."""

    measures = ("sense_vectors", "global_vectors")
    baseline = "global_vectors"

    def __init__(self, items: Sequence[Item], subsets: dict[str, Sequence[bool]]) -> None:
        super().__init__(items, subsets)
        self.train_mask = self.subsets.pop("train")

    @abstractmethod
    def encode_items(self, model: SenseVectors) -> Iterator[list[int]]:
        """Yield the ids of each item's known words."""

    @abstractmethod
    def run_probe(self, model: SenseVectors, vectors: Tensor, rows: Tensor, lengths: Tensor) -> tuple[Tensor, list]:
        """Fit the probe, and return the `values` and `display_values` of its prediction.

        Args:
            model: The model that encoded the items.
            vectors: The distinct unit vectors `[unique, dim]` of the known words.
            rows: `[tokens]`: the row in `vectors` of each id from `encode_items`.
            lengths: `[items]`: the number of those ids in each item.
        """

    def predict(self, model: SenseVectors, settings: EvaluateSettings) -> Iterator[Prediction]:
        if not model.can_disambiguate:
            return
        lexicon, encoded_items = model.lexicon, list(self.encode_items(model))
        if not any(encoded_items):
            return
        word_ids = torch.tensor([word_id for item in encoded_items for word_id in item], device=lexicon.device)
        lengths = torch.tensor(list(map(len, encoded_items)), device=lexicon.device)
        global_output = None
        if lexicon.has_global_vectors:
            unique_ids, rows = word_ids.unique(return_inverse=True)
            vectors = normalize(lexicon.require_global_vectors()[unique_ids].double(), dim=1)
            global_output = self.run_probe(model, vectors, rows, lengths)
        for variant, requested_window in enumerate(get_requested_windows(settings)):
            window = requested_window or model.rule.width
            if lexicon.shares_global_vectors and not lexicon.stored_sense_counts.any():
                sense_output = global_output
            else:
                sense_output = self.run_probe(model, *_select_sense_vectors(model, word_ids, lengths, window), lengths)
            for name, output in zip(self.measures, (sense_output, global_output), strict=True):
                if output:
                    yield Prediction(name, output[0], variant, window, display_values=output[1])

    def iter_notes(self, model: SenseVectors) -> Iterator[str]:
        if model.can_disambiguate and not any(self.encode_items(model)):
            yield "the model knows none of its words"


class ClassificationTask(ProbeTask[LabeledText]):
    """Text classification. A text's features are the mean of its words' unit vectors."""

    def encode_items(self, model: SenseVectors) -> Iterator[list[int]]:
        return (model.encode_text(item.text) for item in self.items)

    def run_probe(self, model: SenseVectors, vectors: Tensor, rows: Tensor, lengths: Tensor) -> tuple[Tensor, list]:
        class_names, labels = _encode_classes([item.gold for item in self.items], rows.device)
        text_vectors = embedding_bag(rows, vectors, lengths.cumsum(0) - lengths, mode="mean")
        feature_rows = torch.arange(len(text_vectors), device=rows.device)[:, None]
        predicted = fit_and_predict(text_vectors, feature_rows, labels, self.train_mask.to(rows.device))
        return (predicted == labels).cpu(), [class_names[label] for label in predicted.tolist()]


class EntityRecognitionTask(ProbeTask[TaggedSentence]):
    """Named entity recognition. A token's features are its vector and those of the two adjacent tokens.

    The probe predicts entity types, and consecutive tokens of one type form a span.
    """

    metrics = ("span_f1",)

    def encode_items(self, model: SenseVectors) -> Iterator[list[int]]:
        return ([word_id for token in sentence for word_id in token] for sentence in self._encode_tokens(model))

    def run_probe(self, model: SenseVectors, vectors: Tensor, rows: Tensor, lengths: Tensor) -> tuple[Tensor, list]:
        device = rows.device
        # Two extra rows, each with a one-hot feature, represent an unknown token and a sentence boundary.
        unknown_row, boundary_row = len(vectors), len(vectors) + 1
        vectors = torch.cat([pad(vectors, (0, 2)), torch.eye(vectors.shape[1] + 2).to(vectors)[-2:]])
        # A token that the model's tokenizer splits is represented by its first known piece.
        piece_counts = torch.tensor(
            [len(token) for sentence in self._encode_tokens(model) for token in sentence], device=device
        )
        first_pieces = piece_counts.cumsum(0) - piece_counts
        token_rows = pad(rows, (0, 1))[first_pieces].masked_fill(piece_counts == 0, unknown_row)
        sentence_ids = torch.repeat_interleave(torch.tensor([len(item.tokens) for item in self.items], device=device))
        context_rows = extract_windows(token_rows, sentence_ids, torch.arange(len(token_rows), device=device), 1)
        feature_rows = torch.cat([token_rows[:, None], context_rows.masked_fill(context_rows < 0, boundary_row)], dim=1)

        # Without its prefix, the tag "O" is the empty string.
        entity_types, labels = _encode_classes([tag[2:] for item in self.items for tag in item.gold], device)
        predicted = fit_and_predict(vectors, feature_rows, labels, self.train_mask.to(device)[sentence_ids])
        class_tags = [f"I-{entity_type}" if entity_type else "O" for entity_type in entity_types]
        token_tags = (class_tags[label] for label in predicted.tolist())
        sentence_tags = [list(islice(token_tags, len(item.tokens))) for item in self.items]
        span_counts = [_count_spans(tags, item.gold) for tags, item in zip(sentence_tags, self.items, strict=True)]
        return torch.tensor(span_counts), sentence_tags

    def compute_metrics(self, values: Tensor, item_mask: Tensor, weights: Tensor) -> dict[str, Tensor]:
        return {"span_f1": compute_f1(values[item_mask], weights)}

    def _encode_tokens(self, model: SenseVectors) -> Iterator[list[list[int]]]:
        """Yield, for each sentence, the ids of the known pieces of each token."""
        encode = cache(model.encode_text)
        return (list(map(encode, sentence.tokens)) for sentence in self.items)


def extract_spans(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """Return each entity's (start, end, type). As in the CoNLL scorer, one starts at "B-" or where the type changes."""
    starts = [
        index for index, tag in enumerate(tags) if index == 0 or tag.startswith("B-") or tag[2:] != tags[index - 1][2:]
    ]
    return {
        (start, end, tags[start][2:])
        for start, end in zip(starts, [*starts[1:], len(tags)], strict=True)
        if tags[start] != "O"
    }


def _count_spans(predicted_tags: Sequence[str], gold_tags: Sequence[str]) -> tuple[int, int, int]:
    """Return the numbers of correct, predicted and gold spans."""
    predicted, gold = extract_spans(predicted_tags), extract_spans(gold_tags)
    return len(predicted & gold), len(predicted), len(gold)


def _encode_classes(labels: list[str], device: torch.device) -> tuple[list[str], Tensor]:
    """Return the sorted class names, and the class index of each of `labels`."""
    class_names = sorted(set(labels))
    return class_names, torch.tensor(list(map(class_names.index, labels)), device=device)


def _select_sense_vectors(model: SenseVectors, word_ids: Tensor, lengths: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """Return the unit vectors `[unique, dim]` of the senses assigned to `word_ids` `[tokens]`, and each token's row."""
    stream = np.insert(word_ids.cpu().numpy(), lengths.cumsum(0).cpu().numpy(), LINE_END)
    assignment = assign_senses(model, stream, np.flatnonzero(stream != LINE_END), width=window)
    senses = torch.from_numpy(assignment.senses).to(word_ids.device)
    stride = int(senses.max()) + 1
    unique_keys, rows = (word_ids * stride + senses).unique(return_inverse=True)
    return normalize(model.lexicon.get_sense_vectors(unique_keys // stride, unique_keys % stride).double(), dim=1), rows
