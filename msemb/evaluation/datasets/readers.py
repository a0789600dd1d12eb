"""Readers for the published file formats of the built-in benchmarks."""

import json
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from msemb.embeddings.targets import Context, find_target
from msemb.errors import MsembError
from msemb.evaluation.datasets.items import (
    Analogy,
    LabeledText,
    SenseInstance,
    SynonymQuestion,
    TaggedSentence,
    WordPair,
)
from msemb.evaluation.datasets.spreadsheet import read_sheet
from msemb.files import open_text
from msemb.files.delimited import parse_number


class PairColumns(NamedTuple):
    """The 0-based column indices of a table of rated pairs."""

    word1: int = 0
    word2: int = 1
    score: int = 2
    score_header: str | None = None
    """A first row that contains this cell is a header, and the index of the cell overrides `score`."""


def read_rated_pairs(path: Path, columns: PairColumns) -> list[WordPair]:
    """Read a table of word pairs and their ratings, skipping comment rows."""
    rows = [row for row in read_sheet(path).rows if not row.is_comment]
    score_column = columns.score
    if rows and columns.score_header in rows[0].cells:
        score_column = rows.pop(0).cells.index(columns.score_header)
    pairs = []
    for row in rows:
        word1, word2 = row.get_text(columns.word1), row.get_text(columns.word2)
        score = parse_number(row.get_cell(score_column))
        if not word1 or not word2 or score is None:
            raise _build_format_error(path, row.line_number, " ".join(row.cells))
        pairs.append(WordPair(word1, word2, score))
    return _require_items(path, pairs)


def read_scws(path: Path) -> list[WordPair]:
    """Return the pairs in the order of their ids, which start at 1."""

    def parse_line(line: str) -> tuple[int, WordPair]:
        pair_id, word1, _, word2, _, text1, text2, score, *_ = line.split("\t")
        contexts = find_target(word1, text1), find_target(word2, text2)
        if None in contexts or not 0 <= float(score) <= 10:
            raise ValueError("a context has no marked word, or the score is outside [0, 10]")
        return int(pair_id), WordPair(word1, word2, float(score), *contexts)

    return [pair for _, pair in sorted(parse_lines(path, parse_line))]


def read_wic(data_path: Path, gold_path: Path) -> list[WordPair]:
    labels = iter(parse_lines(gold_path, lambda line: float(["F", "T"].index(line.strip()))))

    def parse_line(line: str) -> WordPair:
        lemma, _, positions, *sentences = line.split("\t")
        targets = zip(map(str.split, sentences), map(int, positions.split("-")), strict=True)
        first, second = (build_context(words[:index], words[index], words[index + 1 :]) for words, index in targets)
        return WordPair(lemma, lemma, next(labels), first, second)

    return parse_lines(data_path, parse_line)


def read_semeval(data_path: Path, key_path: Path) -> list[SenseInstance]:
    """Join the contexts and the key on the instance id, since their orders differ."""
    sense_by_instance_id = dict(parse_lines(key_path, lambda line: (line.split()[1], line.split()[2])))
    group, instance_number = "", 0

    def parse_line(line: str) -> SenseInstance | None:
        nonlocal group, instance_number
        if "\t" not in line:
            group, instance_number = line.split()[0], 0
            return None
        instance_number += 1
        sense = sense_by_instance_id[f"{group}.{instance_number}"]
        # The file omits the target's surface form, so its lemma takes that position.
        lemma, (left, right) = group.partition(".")[0], line.split("\t")
        return SenseInstance(lemma, build_context([left], lemma, [right]), sense, group)

    return parse_lines(data_path, parse_line)


def read_google_analogies(path: Path) -> list[Analogy]:
    section = ""

    def parse_line(line: str) -> Analogy | None:
        nonlocal section
        if line.startswith(":"):
            section = line[1:].strip()
            return None
        a, b, c, gold = line.split()
        return Analogy(a, b, c, gold, section)

    return parse_lines(path, parse_line)


def read_msr_analogies(path: Path) -> list[Analogy]:
    def parse_line(line: str) -> Analogy | None:
        row_id, section, a, b, c, gold = line.strip().split(",")
        return Analogy(a, b, c, gold, section) if row_id else None  # The header has no id.

    return parse_lines(path, parse_line)


def read_synonym_questions(path: Path) -> list[SynonymQuestion]:
    def parse_line(line: str) -> SynonymQuestion:
        record = json.loads(line)
        return SynonymQuestion(
            record["item"], record["candidate_answers"], record["candidate_answers"][record["label"]]
        )

    return parse_lines(path, parse_line)


def read_labeled_texts(path: Path, encoding: str = "utf-8") -> list[LabeledText]:
    """Read lines of `label text`. Keep the coarse class of TREC's `COARSE:fine`, and unescape treebank brackets."""

    def parse_line(line: str) -> LabeledText:
        label, text = line.split(" ", 1)
        return LabeledText(text.replace("-lrb-", "(").replace("-rrb-", ")"), label.partition(":")[0])

    return parse_lines(path, parse_line, encoding)


def read_conll(path: Path) -> list[list[TaggedSentence]]:
    """Return the sentences of each document. A file without -DOCSTART- lines is one document."""
    with open_text(path) as file:
        lines = [line.strip(" \t\n").replace("\t", " ").rpartition(" ") for line in file]
    documents: list[list[TaggedSentence]] = [[]]
    for has_tags, block in groupby(lines, key=lambda fields: bool(fields[2])):
        tokens, _, tags = map(list, zip(*block, strict=True))
        if tokens == ["-DOCSTART-"]:
            documents.append([])
        elif has_tags:
            documents[-1].append(TaggedSentence(tokens, tags))
    return _require_items(path, list(filter(None, documents)))


def build_context(left_parts: list[str], target: str, right_parts: list[str]) -> Context:
    """Join the parts with spaces, so that `left + target + right` is the whole text."""
    return Context(" ".join([*left_parts, ""]), " ".join(["", *right_parts]), target)


def parse_lines[Item](path: Path, parse_line: Callable[[str], Item | None], encoding: str = "utf-8") -> list[Item]:
    """Apply `parse_line` to each non-blank line of `path`, and keep the results that are not None."""
    items = []
    with open_text(path, encoding) as file:
        for line_number, line in enumerate(file, 1):
            try:
                if line.strip() and (item := parse_line(line.rstrip("\n"))) is not None:
                    items.append(item)
            except (ValueError, LookupError, TypeError, StopIteration):
                raise _build_format_error(path, line_number, line) from None
    return _require_items(path, items)


def _build_format_error(path: Path, line_number: int, line: str) -> MsembError:
    return MsembError(
        f"{path}, line {line_number}: expected the benchmark's published format, found {line.strip()[:60]!r}; "
        "download the file again"
    )


def _require_items[Item](path: Path, items: list[Item]) -> list[Item]:
    if not items:
        raise MsembError(f"{path} is empty; download the file again")
    return items
