"""Encodes tagged tokens as JSON. Each distinct value is formatted once, and a token is a row of shared strings."""

from itertools import pairwise

import numpy as np

from msemb.contexts.windows import NO_WORD
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.tagging.record_output import encode_json_string
from msemb.tagging.token_spans import TokenSpans, map_distinct

_SEPARATOR = ", "


def encode_token_arrays(
    model: SenseVectors, spans: TokenSpans, senses: np.ndarray, probabilities: np.ndarray
) -> list[str]:
    """Return a JSON array for each text of `spans`, whose objects have the fields of `Token`, and any sense's `name`.

    Args:
        model: The model that assigned the senses.
        spans: The tokens.
        senses: `[tokens]`.
        probabilities: `[tokens]`, written with six decimals.
    """
    vocabulary, word_ids = model.words, spans.form_word_ids[spans.form_ids]
    text_fields = [f'{{"text": {text}, "start": ' for text in map(encode_json_string, spans.forms)]
    word_fields = [
        ', "word": null' if word_id == NO_WORD else f', "word": {encode_json_string(vocabulary[word_id])}'
        for word_id in spans.form_word_ids.tolist()
    ]
    starts, ends = spans.compute_local_offsets()
    # For float32 the product is exact, so this rounds as `format(probability, ".6f")` does.
    thousandths, millionths = np.divmod(np.rint(probabilities.astype(np.float64) * 1e6).astype(np.int64), 1000)
    columns = [
        np.array(text_fields, object)[spans.form_ids],
        map_distinct(starts, lambda start: f'{start}, "end": '),
        map_distinct(ends, str),
        np.array(word_fields, object)[spans.form_ids],
        map_distinct(senses, lambda sense: f', "sense": {sense}, "probability": '),
        map_distinct(thousandths, lambda value: f"{value / 1000:.3f}"),
        map_distinct(millionths, lambda value: f"{value:03}}}{_SEPARATOR}"),
    ]
    for column, null_text in zip(
        columns[-3:], (', "sense": null', ', "probability": null', "}" + _SEPARATOR), strict=True
    ):
        column[word_ids == NO_WORD] = null_text
    sense_names = model.lexicon.sense_names
    for index in np.flatnonzero(np.isin(word_ids, list(sense_names))):
        if name := sense_names[word_ids[index]][senses[index]]:
            columns[-1][index] = f'{millionths[index]:03}, "name": {encode_json_string(name)}}}{_SEPARATOR}'
    parts = np.stack(columns, axis=1).ravel().tolist()
    boundaries = len(columns) * np.append(0, spans.count_tokens().cumsum())
    return [f"[{''.join(parts[start:stop]).removesuffix(_SEPARATOR)}]" for start, stop in pairwise(boundaries.tolist())]
