"""The commands and code examples of the tutorial, and of the pages that use its last model, run as written."""

import csv
import doctest
import io
import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import msemb
from msemb.cli.main import main
from msemb.evaluation.datasets import downloads
from msemb.reports.html import browser
from tests.texts import generate_topic_lines

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
OWN_TEXT_HEADING = "## 8. Train on your own text"
# Maps synthetic words to the English words that the examples query.
WORD_SUBSTITUTIONS = {"ariver": "river", "briver": "shore", "criver": "lake", "amoney": "money", "bmoney": "loans"}
WORD_SUBSTITUTIONS |= {"driver": "bass", "eriver": "xylophone"}
# For each word, one typical context word of each meaning that the tutorial lists.
EXPECTED_CONTEXT_WORDS = {
    "union": ["constitution", "soviet"],
    "security": ["military", "social"],
    "arms": ["nuclear", "ammunition"],
    "duties": ["discharge", "revenue"],
}
FUNCTION_WORDS = {"about", "also", "being", "just", "now", "only", "over", "two", "when"}


def read_page(name):
    return (DOCS_DIRECTORY / f"{name}.md").read_text(encoding="utf-8")


@pytest.fixture
def run_examples(tmp_path, monkeypatch):
    """A function that runs the examples of some Markdown texts in `tmp_path`, and returns their Python namespace."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(downloads, "GENSIM_FALLBACK_FILES", {})

    def run_examples(*markdown_texts):
        namespace = {}
        for markdown in markdown_texts:
            for name, content in re.findall(r"Save these as `(.*?)`:\n\n```csv\n(.*?)```", markdown, re.DOTALL):
                Path(name).write_text(content, encoding="utf-8")
            for stdin, command in re.findall(r'^\$ (?:echo "(.*)" \| )?(msemb .*)', markdown, re.MULTILINE):
                stdin_bytes = io.BufferedReader(io.BytesIO(f"{stdin}\n".encode()))
                monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stdin_bytes))
                monkeypatch.setattr(sys, "argv", shlex.split(command))
                main()
            for example in doctest.DocTestParser().get_examples(markdown):
                if "gensim" not in example.source:  # An optional peer.
                    exec(example.source, namespace)
        return namespace

    return run_examples


def test_tutorial_on_sample_corpus_finds_documented_senses(run_examples, capsys, monkeypatch):
    sample_steps, _ = read_page("tutorial").split(OWN_TEXT_HEADING)
    monkeypatch.setattr(browser, "MAX_BRIEF_WORDS", 20)  # The other 1,680 would take most of the report's time.
    model = run_examples(sample_steps)["model"]

    output = capsys.readouterr().out
    money_tag, benefit_tag = re.findall(r"^(?:The bonds|Peace).* interest#(\d) ", output, re.MULTILINE)
    assert money_tag != benefit_tag and "debt" in model.senses("interest")[int(money_tag)].context_words
    for word, context_words in EXPECTED_CONTEXT_WORDS.items():
        sense_ids = [model.disambiguate(word, f"{context_word} {word}").argmax() for context_word in context_words]
        assert len(set(sense_ids)) == len(context_words), word
    assert "Skipped scws" in output and "model-labelled smoke test" in output
    report = Path("report.html").read_text(encoding="utf-8")
    assert 'id="verdict"' in report and "model-labelled smoke test" in report

    assert len(model.senses("power")) > 1 and FUNCTION_WORDS.isdisjoint(word for word, _ in model.ambiguous_words(10))
    assert "social security" in repr(model.senses("security")) and re.search(r"line 1; .*year=\d{4}", output)

    soviet_sense = str(model.disambiguate("union", "the Soviet Union").argmax())
    with Path("results/periods/shares.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if (row["word"], row["sense"]) == ("union", soviet_sense)]
    assert float(rows[1]["share"]) < 0.2 and max(float(row["share"]) for row in rows) > 0.3
    assert Path("results/periods/union.png").is_file()

    edited_model = msemb.load("checkpoints/edited")
    energy_sense = edited_model.disambiguate("power", "rivers that supply electric power").argmax()
    assert edited_model.senses("power")[energy_sense].name == "energy"


def test_tutorial_on_own_text_gives_model_for_reference_pages(run_examples):
    lines = [
        " ".join(WORD_SUBSTITUTIONS.get(word, word) for word in line.split()) for line in generate_topic_lines(1500)
    ]
    Path("texts").mkdir()
    Path("texts/mine.txt").write_text("\n".join(lines))
    _, own_text_step = read_page("tutorial").split(OWN_TEXT_HEADING)
    namespace = run_examples(own_text_step, *map(read_page, ["commands", "api", "formats"]))

    assert [json.loads(line)["text"] for line in Path("tagged.jsonl").read_text().splitlines()] == lines
    sense_vectors = namespace["tensors"]["lexicon.sense_vectors"]
    assert np.array_equal(sense_vectors[namespace["first"] + 1], namespace["model"].vector("bank", 1))
