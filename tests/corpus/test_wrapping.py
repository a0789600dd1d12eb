import json
import random
import textwrap

import pytest

from msemb.corpus import Tokenizer, read_corpus
from msemb.corpus.wrapping import resolve_unit
from tests.corpus.reference import format_corpus

WORDS = "a of the by river heron money stood people who live there fish from it in spring lent quietly neighborhood"


def generate_sentences(count, seed=0, word_counts=(5, 25)):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS.split(), k=rng.randint(*word_counts))).capitalize() + "." for _ in range(count)]


PARAGRAPHS = [" ".join(generate_sentences(6, seed)) for seed in range(12)]


def wrap_paragraphs(width, separator="\n\n"):
    return separator.join(textwrap.fill(paragraph, width) for paragraph in PARAGRAPHS) + "\n"


@pytest.mark.parametrize("width", [20, 30, 45, 72, 120, 160])
@pytest.mark.parametrize("newline", ["\n", " \r\n"])
def test_unit_auto_wrapped_file_gives_tokens_of_unwrapped_file(read_content, width, newline):
    corpus = read_content(wrap_paragraphs(width).replace("\n", newline), unit="auto")
    assert corpus.fingerprint == read_content("\n\n".join(PARAGRAPHS), "unwrapped.txt", unit="line").fingerprint


def test_unit_auto_is_decided_per_file_and_per_record(write_file):
    lines, unwrapped = "\n".join(generate_sentences(9)), "\n\n".join(PARAGRAPHS)

    def read_texts(text, unit):
        records = "\n".join(json.dumps({"text": value}) for value in (lines, text))
        paths = [write_file(lines, "a.txt"), write_file(text, "b.txt"), write_file(records, "c.jsonl")]
        return format_corpus(read_corpus(paths, Tokenizer(), unit=unit))

    assert read_texts(wrap_paragraphs(50), "auto") == read_texts(unwrapped, "line")


def test_unit_auto_open_file_equals_its_path(write_file):
    path = write_file(wrap_paragraphs(60))
    with path.open() as file:
        assert read_corpus(file, Tokenizer(), unit="auto").fingerprint == (
            read_corpus(path, Tokenizer(), unit="paragraph").fingerprint
        )


def test_unit_auto_without_blank_lines_ends_paragraph_at_short_line(read_content):
    paragraph = "The people who live by the river fish\nfrom its bank in spring, and they sell\nall they catch.\n"
    expected = " | ".join([" ".join(Tokenizer().tokenize(paragraph))] * 3) + " ¶"
    assert format_corpus(read_content(paragraph * 3, unit="auto")) == expected


@pytest.mark.parametrize(
    "text",
    [
        "We pulled the boat out of the river and ate our lunch on the\nbank. The money was gone by then.\n",
        wrap_paragraphs(72).upper(),
        textwrap.indent(wrap_paragraphs(60), "    "),
        textwrap.fill(" ".join(PARAGRAPHS).lower().replace(".", ""), 80),
    ],
    ids=["two-lines", "uppercase", "indented", "unpunctuated"],
)
def test_resolve_unit_wrapped_text_joins_lines(text):
    assert resolve_unit("auto", text).joins_lines
    assert not resolve_unit("line", text).joins_lines


@pytest.mark.parametrize("word_counts", [(3, 25), (9, 11), (10, 10)])
@pytest.mark.parametrize("line_count", [2, 5, 300])
@pytest.mark.parametrize(
    "template",
    [
        "{sentence}",
        "{words}",
        "{words} .",
        "2024-01-{index:02} 12:00:00 INFO {words}",
        "Jan {index} 12:00:00 host sshd[{index}]: {words}. retrying",
        "kernel: {words}. retrying",
        "worker {index} {words}. retrying",
        "- {words}. see below",
        "{index}. {words}",
        "a) {words}",
    ],
)
def test_resolve_unit_logs_lists_and_sentences_keep_lines(template, line_count, word_counts):
    for seed in range(5):
        lines = [
            template.format(sentence=sentence, words=sentence[:-1].lower(), index=index)
            for index, sentence in enumerate(generate_sentences(line_count, seed, word_counts))
        ]
        assert not resolve_unit("auto", "\n".join(lines)).joins_lines
