"""Build the JSON data of the report's sense browser. browser.js consumes it."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from msemb.analysis.descriptions import SAMPLE_SIZE, Senses, add_stability, iter_sense_descriptions, iter_sense_outlines
from msemb.analysis.explanations import rate_stability
from msemb.analysis.occurrences import OccurrenceSample
from msemb.analysis.projection import project_contexts_2d
from msemb.files import redact_paths
from msemb.inference import Model
from msemb.settings.commands import ReportSettings


class DetailLevel(NamedTuple):
    example_count: int
    neighbor_count: int
    max_occurrences: int


# To limit run time and page size, each further tier of words has less detail: full, brief, outline (shares and
# glosses), and shares only.
FULL_DETAIL = DetailLevel(example_count=3, neighbor_count=10, max_occurrences=SAMPLE_SIZE)
BRIEF_DETAIL = DetailLevel(example_count=1, neighbor_count=0, max_occurrences=80)
MAX_BRIEF_WORDS = 1700
MAX_OUTLINE_WORDS = 2000
MAX_SHARE_ONLY_WORDS = 25_000
MAX_SCATTER_POINTS = 240
EXAMPLE_CONTEXT_CHARACTERS = 55


class BrowserData(NamedTuple):
    entries: list[dict[str, Any]]
    """One JSON object per word, in display order."""
    full_detail_count: int
    omitted_count: int


def build_browser_data(model: Model, requested_ids: Sequence[int], settings: ReportSettings) -> BrowserData:
    """Describe the words `requested_ids`, followed by the polysemous words in order of decreasing ambiguity."""
    # A transformer can take hours for this many occurrences, so it runs only on request.
    model = model.with_context_encoder("transformer" if settings.context_encoder == "transformer" else "ridge")
    ranked_ids = [model.word_to_id[word] for word, _ in model.ambiguous_words(len(model))]
    full_ids = list(dict.fromkeys([*requested_ids, *ranked_ids[: settings.top]]))
    # Users search for frequent words as well as ambiguous ones, so the tiers are filled from both orders alternately.
    prioritized_ids = dict.fromkeys([*full_ids, *chain.from_iterable(zip(ranked_ids, sorted(ranked_ids), strict=True))])
    remaining_ids = islice(prioritized_ids, len(full_ids), None)
    brief_ids, outline_ids, share_only_ids = (
        list(islice(remaining_ids, count)) for count in (MAX_BRIEF_WORDS, MAX_OUTLINE_WORDS, MAX_SHARE_ONLY_WORDS)
    )
    outlines = chain(
        iter_sense_outlines(model, outline_ids, neighbor_count=0),
        iter_sense_outlines(model, share_only_ids, neighbor_count=0, contrast_count=0),
    )
    entries = list(map(_serialize_outline, outlines))
    for word_ids, detail in (full_ids, FULL_DETAIL), (brief_ids, BRIEF_DETAIL):
        example_count = detail.example_count if settings.examples else 0
        descriptions = iter_sense_descriptions(
            model, word_ids, example_count, detail.neighbor_count, detail.max_occurrences
        )
        # A smaller sample would understate the stability.
        entries += (_serialize_description(senses, sample, detail is FULL_DETAIL) for senses, sample in descriptions)
    entries_by_id = {model.word_to_id[entry["word"]]: entry for entry in entries}
    return BrowserData(
        [entries_by_id[word_id] for word_id in dict.fromkeys([*full_ids, *ranked_ids]) if word_id in entries_by_id],
        full_detail_count=len(full_ids),
        omitted_count=len(list(remaining_ids)),
    )


def _serialize_outline(senses: Senses) -> dict[str, Any]:
    return {
        "word": senses[0].word,
        "count": senses.occurrences,
        "senses": [
            {"percent": round(100 * sense.share)}
            | _drop_empty_values({"name": sense.name, "gloss": sense.gloss, "substitutes": sense.substitutes})
            for sense in senses
        ],
    }


def _drop_empty_values(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _serialize_description(senses: Senses, sample: OccurrenceSample | None, has_stability: bool) -> dict[str, Any]:
    entry = _serialize_outline(senses)
    entry["notes"] = list(map(redact_paths, senses.notes))
    if has_stability:
        add_stability(senses, sample)
    if (score := senses.stability) is not None:
        entry["stability"] = f"{score:.2f} ({rate_stability(score)})"
    for sense, sense_entry in zip(senses, entry["senses"], strict=True):
        examples = (example.truncate_context(EXAMPLE_CONTEXT_CHARACTERS) for example in sense.examples)
        sense_entry["neighbors"] = [(neighbor.word, neighbor.sense) for neighbor in sense.neighbors]
        sense_entry["collocations"] = sense.collocations
        sense_entry["contextWords"] = sense.context_words
        sense_entry["examples"] = [(example.left, example.word, example.right, example.source) for example in examples]
    if sample:
        # Integer coordinates from 0 to 99, flattened to [x0, y0, x1, y1, ...], keep the JSON small.
        points = (99 * project_contexts_2d(sample.context_vectors[:MAX_SCATTER_POINTS])).round().astype(int)
        for sense_id, sense_entry in enumerate(entry["senses"]):
            sense_entry["coordinates"] = points[sample.senses[:MAX_SCATTER_POINTS] == sense_id].flatten().tolist()
    return entry
