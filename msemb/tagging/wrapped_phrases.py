"""Keeps a phrase whole where it spans a line wrap, or the boundary between two blocks of input."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from msemb.corpus import Tokenizer
from msemb.corpus.phrases import MAX_GAP_LENGTH
from msemb.corpus.wrapping import LineRule
from msemb.files.streams import split_lines
from msemb.tagging.token_spans import TokenSpans, compute_offsets, expand_ranges

_MAX_GROUP_LENGTH = 1 << 21


def iter_line_groups(
    line_batches: Iterable[list[str]], line_rule: LineRule, tokenizer: Tokenizer
) -> Iterator[tuple[list[str], list[bool]]]:
    """Yield (texts, whether each ends a context). A line after which a phrase may continue is joined to the next."""
    word_tokenizer, non_final_words = tokenizer.without_phrases(), tokenizer.phrases.non_final_words
    pending = ""
    for lines in line_batches:
        ends_context = line_rule.find_context_ends(lines)
        if not non_final_words:
            yield lines, ends_context
            continue
        texts, text_ends = [], []
        for line, ends in zip(lines, ends_context, strict=True):
            pending += line
            last_words = [] if ends else word_tokenizer.tokenize(pending[-2 * MAX_GAP_LENGTH :])[-1:]
            if non_final_words.isdisjoint(last_words) or len(pending) > _MAX_GROUP_LENGTH:
                texts.append(pending)
                text_ends.append(ends)
                pending = ""
        if texts:
            yield texts, text_ends
    if pending:
        yield [pending], [False]


def split_spans_by_line(spans: TokenSpans, texts: Sequence[str]) -> tuple[TokenSpans, np.ndarray]:
    """Return `spans` of `texts` with each line as a text, and the index in `spans` of each of the result's tokens.

    A wrapped phrase becomes one token in each of its lines. No LF is added between the lines of one text.
    """
    line_lists = list(map(split_lines, texts))
    lines = [line for text_lines in line_lists for line in text_lines]
    text_indices = np.arange(len(texts)).repeat(list(map(len, line_lists)))
    line_offsets = compute_offsets(lines, 0) + np.append(text_indices, len(texts))
    first_lines, last_lines = line_offsets.searchsorted([spans.starts, spans.ends - 1], "right") - 1
    part_counts = last_lines - first_lines + 1
    indices, line_indices = np.arange(len(part_counts)).repeat(part_counts), expand_ranges(first_lines, part_counts)
    starts, ends, form_ids, forms = spans.starts[indices], spans.ends[indices], spans.form_ids[indices], [*spans.forms]
    parts = np.flatnonzero(part_counts[indices] > 1)
    form_word_ids = np.append(spans.form_word_ids, spans.form_word_ids[form_ids[parts]])
    for part in parts:
        line, line_start = lines[line_indices[part]], line_offsets[line_indices[part]]
        starts[part] = max(starts[part], line_start + len(line) - len(line.lstrip()))
        ends[part] = min(ends[part], line_start + len(line.rstrip()))
        form_ids[part] = len(forms)
        forms.append(spans.text[starts[part] : ends[part]])
    return TokenSpans(spans.text, line_offsets, starts, ends, form_ids, forms, form_word_ids), indices
