"""Runs a comparison: reads and tags the corpus once, then analyzes it word by word."""

import numbers
import tempfile
from collections.abc import Sequence
from statistics import median_low
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from msemb.analysis.explanations import explain_no_senses, explain_single_sense
from msemb.comparison.counting import count_occurrences
from msemb.comparison.examples import ExampleSampler
from msemb.comparison.groups import Group
from msemb.comparison.occurrence_store import OccurrenceStore
from msemb.comparison.output import validate_output_files
from msemb.comparison.ranking import WordChange, analyze_words
from msemb.comparison.reading import ContextReader, GroupedCorpus
from msemb.comparison.results import Comparison
from msemb.comparison.units import UnitLayout
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.settings.compare import CompareSettings

_MIN_DOCUMENTS_PER_GROUP = 10
_MIN_COVERAGE = 0.8
_COMMAND_ONLY_KEYS = ("ckpt", "ckpt_encoding", "max_words", "sense_separator")


def compare_groups(model: SenseVectors, corpus: GroupedCorpus | None = None, **values: Any) -> Comparison:
    """Implement `Model.compare_groups`. `values` are settings of `msemb compare`; files are written if `out` is set."""
    if key := next((key for key in _COMMAND_ONLY_KEYS if key in values), None):
        raise MsembError(f"{key} is an option for loading a model, which compare_groups doesn't do; use msemb.load")
    if isinstance(values.get("bin_width"), numbers.Real):
        values["bin_width"] = str(values["bin_width"])
    settings = CompareSettings.from_dict(values)
    comparison = run_comparison(model, corpus, settings)
    if settings.out:
        comparison.save(settings.out, settings.overwrite)
    return comparison


def run_comparison(model: SenseVectors, corpus: GroupedCorpus | None, settings: CompareSettings) -> Comparison:
    """Compare the groups of `corpus`, or of the training corpus if it is None. `settings.out` is only validated."""
    if not model.lexicon.is_polysemous.any():
        reason = explain_no_senses(model) or "Train on more text."
        raise MsembError(f"No word of {model.name} has several senses, so there is nothing to compare. {reason}")
    model.validate_can_disambiguate()
    model = model.with_context_encoder(settings.context_encoder)
    word_ids = list(dict.fromkeys(map(model.require_word_id, settings.word or ())))
    reader = ContextReader(model, corpus, settings)
    input_files = [*reader.files, *model.list_source_files()]
    if settings.out:
        validate_output_files(settings.out, [model.words[index] for index in word_ids], settings.overwrite, input_files)
    sampler = ExampleSampler(model, word_ids, settings.examples, settings.seed)
    try:
        with tempfile.TemporaryFile() as file:
            store = OccurrenceStore(file, model.lexicon.sense_counts.cpu().numpy())
            word_counts = count_occurrences(model, reader.iter_contexts(), store, sampler)
            groups = reader.grouper.finalize_groups()
            if not store.word_counts.any():
                raise MsembError(f"The corpus has no word that has several senses in {model.name}")
            layout, unit, unit_notes = _choose_units(groups, "file" if reader.resamples_files else settings.resample)
            with threadpool_limits(1):  # The matrix products are too small to share between threads.
                changes, shares = analyze_words(model.words, store, groups, layout, settings.seed)
    except OSError as error:
        raise MsembError(
            f"A temporary file in {tempfile.gettempdir()} failed: {error.strerror}. Set TMPDIR to another directory"
        ) from None
    notes = [*reader.grouper.notes, *unit_notes, *_describe_low_coverage(groups, word_counts)]
    for word_id in word_ids:
        if (word := model.words[word_id]) not in shares:
            changes.append(WordChange(word, occurrence_count=int(word_counts[word_id])))
            reason = explain_single_sense(model, word_id) if word_counts[word_id] else "It is not in the corpus."
            notes.append(f"{word!r} has no shares or figure. {reason}")
    requested_words = [word for word_id in word_ids if (word := model.words[word_id]) in shares]
    return Comparison(
        model,
        settings,
        reader.grouper.name,
        groups,
        unit,
        changes,
        shares,
        requested_words,
        sampler,
        notes,
        input_files,
    )


def _choose_units(groups: Sequence[Group], resample: str) -> tuple[UnitLayout, str, list[str]]:
    """Return the resampling units, their kind, and notes on their limits."""
    compared_groups = [group for group in groups if group.is_compared]
    count = median_low(group.file_count if resample == "file" else group.document_count for group in compared_groups)
    kind = resample if resample != "auto" else "passage" if count == 1 else "document"
    layout, notes = UnitLayout(groups, kind), []
    if kind == "passage" and resample == "auto":
        notes.append(
            f"Half the groups or more are a single document, so passages of {layout.passage_length:,} tokens are "
            "resampled. The results describe these texts, and not other texts of their kind."
        )
    elif kind != "passage" and count < _MIN_DOCUMENTS_PER_GROUP:
        notes.append(
            f"Half the groups or more have at most {count} {kind}s, so intervals are wide and few changes can be "
            "significant. Use larger groups, or resample=passage to describe only these texts."
        )
    return layout, kind, notes


def _describe_low_coverage(groups: Sequence[Group], word_counts: np.ndarray) -> list[str]:
    coverage = word_counts.sum() / sum(group.token_count for group in groups)
    if coverage >= _MIN_COVERAGE:
        return []
    return [f"Only {coverage:.0%} of the tokens are in the model's vocabulary. Train a model on this corpus."]
