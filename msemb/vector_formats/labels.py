r"""Row labels: `bank` for a global vector and `bank#0` for a sense.

In a word that itself ends in `#N`, the `#` is escaped (`c\#1`). Backslashes that precede the suffix are doubled.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

WordSense = tuple[str, int | None]
"""A word, and a sense id or None for the global vector."""

_SUFFIXED_LABEL = re.compile(r"(.(?:.*[^\\])??)(\\*+)#(0|[1-9][0-9]{0,8})", re.DOTALL)
_SENSE_SUFFIX = re.compile(r"#[0-9]+\Z")
# bank#1 numbered from 1, bank_NOUN, sense2vec's bank|NOUN, WordNet's bank%1:14:00:: and BabelNet's bank_bn:00008364n.
_FOREIGN_SENSE_LABEL = re.compile(r".+?(#|\||_|%|--|::|@|/)(?:[0-9][0-9:]*|[A-Z][A-Z_]*|[nvar]|bn:\w+)")
_LABEL_SAMPLE_SIZE = 1000


def has_sense_suffix(word: str) -> bool:
    """Return whether `word` is one or more characters followed by `#` and digits."""
    return "#" in word and _SENSE_SUFFIX.search(word, 1) is not None


def format_labels(word_senses: Sequence[WordSense]) -> list[str]:
    """Return labels that `parse_labels` maps back to `word_senses`. An unambiguous list of words is not escaped."""
    words = [word for word, _ in word_senses]
    if all(sense is None for _, sense in word_senses) and parse_labels(words) == list(word_senses):
        return words
    return [_format_label(word, sense) for word, sense in word_senses]


def parse_labels(labels: Sequence[str]) -> list[WordSense]:
    """Parse all labels of a file. `word#2` is a sense only if the file has senses, `word#0` and `word#1` among them."""
    parsed = [_parse_label(label) if "#" in label else (label, None) for label in labels]
    candidates = {word_sense for word_sense in parsed if word_sense[1] is not None}
    # A single suffix is no evidence of senses: web text has words such as "issue#1" and "color#0".
    has_consecutive_senses = any(sense == 1 and (word, 0) in candidates for word, sense in candidates)
    has_senses = has_consecutive_senses or 2 * len(candidates) >= len(parsed)
    confirmed = set()
    for word in [word for word, sense in candidates if sense == 0 and has_senses]:
        sense = 0
        while (word, sense) in candidates:
            confirmed.add((word, sense))
            sense += 1
    return [
        word_sense if word_sense[1] is None or word_sense in confirmed else (label, None)
        for label, word_sense in zip(labels, parsed, strict=True)
    ]


def split_labels(labels: Sequence[str], separator: str) -> list[WordSense]:
    """Split unique `labels` at their last `separator`. Senses are numbered from 0, by numeric suffix or else by row."""
    word_senses: list[WordSense] = [(label, None) for label in labels]
    suffixes_by_word = defaultdict(list)
    for row, label in enumerate(labels):
        word, _, suffix = label.rpartition(separator)
        if word and suffix:
            suffixes_by_word[word].append((int(suffix[:18]) if suffix.isdecimal() else 0, row))
    for word, suffixes in suffixes_by_word.items():
        for sense, (_, row) in enumerate(sorted(suffixes)):
            word_senses[row] = word, sense
    return word_senses


def find_foreign_sense_label(words: Sequence[str]) -> tuple[str, str] | None:
    """Return an example and its separator, if many of `words` look like another tool's sense labels."""
    sample = words[:: 1 + len(words) // _LABEL_SAMPLE_SIZE]
    matches = [match for word in sample if (match := _FOREIGN_SENSE_LABEL.fullmatch(word))]
    # Plain vocabularies have a few such words too, such as "issue#1" and "Windows_XP".
    return (matches[0][0], matches[0][1]) if len(matches) > max(1, len(sample) // 10) else None


def _format_label(word: str, sense: int | None) -> str:
    label = word if sense is None else f"{word}#{sense}"
    if "#" not in label or (match := _SUFFIXED_LABEL.fullmatch(label)) is None:
        return word
    stem, backslashes, digits = match.groups()
    return stem + 2 * backslashes + ("\\#" if sense is None else "#") + digits


def _parse_label(label: str) -> WordSense:
    if (match := _SUFFIXED_LABEL.fullmatch(label)) is None:
        return label, None
    stem, backslashes, digits = match.groups()
    word = stem + backslashes[: len(backslashes) // 2]
    return (f"{word}#{digits}", None) if len(backslashes) % 2 else (word, int(digits))
