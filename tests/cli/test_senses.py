"""`msemb senses`."""

import csv
import io
from itertools import pairwise

import numpy as np
import pytest

import msemb
from tests.texts import generate_topic_lines
from tests.trained import SENSE_MODELS, get_trained_model


def test_senses_output_matches_api(run_command, model):
    stdout = run_command("senses", "word=Bank")
    assert stdout == f"{model.senses('bank')}\n"
    assert all(part in stdout for part in ("bank#1", "near:", "context:", "Stability:", "(topics.txt, line "))


def test_senses_without_word_lists_most_ambiguous_words(run_command, small_train_settings):
    assert run_command("senses", "top=2").splitlines()[2].startswith("bank ")
    assert "gives every word one sense" in run_command(
        "senses", f"ckpt={get_trained_model(small_train_settings, 'skipgram').name}"
    )


@pytest.mark.parametrize("name", SENSE_MODELS)
@pytest.mark.parametrize(("out", "delimiter"), [("concordance.tsv", "\t"), ("concordance.csv", ",")])
def test_concordance_matches_api_and_evaluator(run_command, small_train_settings, name, out, delimiter):
    model = get_trained_model(small_train_settings, name)
    run_command("senses", f"ckpt={model.name}", "word=bank", "sample=40", f"out={out}")
    with open(out, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        rows = list(csv.DictReader(file, delimiter=delimiter))
    assert len({row["line"] for row in rows}) == 40
    for row in rows:
        probabilities = model.disambiguate(row["word"], row["context"])
        assert probabilities[int(row["sense"])] == pytest.approx(float(row["probability"]), abs=1e-5)
    scores = msemb.evaluate(model, benchmarks=[out], bootstrap=0)
    assert [row["value"] for row in scores if (row["measure"], row["metric"]) == ("induced", "ari")] == [1]


def test_evaluator_sense_probabilities_match_disambiguate(small_train_settings, tmp_path):
    contexts = [line.replace("bank", "<b>bank</b>") for line in generate_topic_lines(60, seed=4) if "bank" in line][:13]
    pairs = list(pairwise(contexts))
    lines = [f"bank\tbank\t{index}\t{first}\t{second}\n" for index, (first, second) in enumerate(pairs)]
    (tmp_path / "pairs.tsv").write_text("word1\tword2\tscore\tcontext1\tcontext2\n" + "".join(lines))
    for model in (get_trained_model(small_train_settings, name) for name in SENSE_MODELS):
        vectors = np.array([model.vector("bank", sense.id) for sense in model.senses("bank")])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        means = np.array([model.disambiguate("bank", context) @ vectors for context in contexts])
        expected = np.mean(((means[:-1] * means[1:]).sum(axis=1) - np.linspace(0, 1, len(pairs))) ** 2)
        rows = msemb.evaluate(model, benchmarks=[tmp_path / "pairs.tsv"], bootstrap=0, scale=[0, len(pairs) - 1])
        actual = next(row["value"] for row in rows if (row["measure"], row["metric"]) == ("avg_sim_c", "mse"))
        assert actual == pytest.approx(expected, abs=1e-5)


def test_concordance_escapes_spreadsheet_formulas(run_command, small_train_settings, tmp_path):
    lines = [f'=HYPERLINK("x") {line} <b>' for line in generate_topic_lines(100)]
    msemb.train(**small_train_settings | {"corpus": lines}, model="mssg", tokenizer="whitespace", out=tmp_path / "m")
    table = run_command("senses", "ckpt=m", "word=['=hyperlink(\"x\")',bank]", "sample=9")
    _, *rows = csv.reader(io.StringIO(table), delimiter="\t")
    assert len(rows) == 18 and not any(cell.startswith("=") for row in rows for cell in row)
    assert all(row[1].count("<b>") == 1 for row in rows)


@pytest.mark.parametrize(("out", "delimiter"), [("concordance.tsv", "\t"), ("concordance.csv", ",")])
def test_concordance_has_record_fields_as_inert_columns(run_command, small_train_settings, tmp_path, out, delimiter):
    fields = {"=name": "=1+1", "delta": "-3", "sense": "x", "start": "00:01", "label": "y", "note": 'a\t"b",\nc'}
    records = [{"text": line, "year": 1000 + index} | fields for index, line in enumerate(generate_topic_lines(200))]
    model = msemb.train(**small_train_settings | {"corpus": records}, model="mssg", top_words=6, out=tmp_path / "m")
    run_command("senses", "ckpt=m", "word=bank", "sample=30", f"out={out}")
    with open(out, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header[7:] == ["year", "'=name", "delta", "record.sense", "record.start", "label", "note"]
    assert all(row[7:] == [str(999 + int(row[5])), "'=1+1", "-3", "x", "00:01", "y", 'a "b", c'] for row in rows)
    scores = msemb.evaluate(model, benchmarks=[out], bootstrap=0)
    assert [row["value"] for row in scores if (row["measure"], row["metric"]) == ("induced", "ari")] == [1]


def test_senses_of_vector_file_shows_no_shares(run_command, model):
    model.export("vectors.txt")
    for arguments in ["word=bank"], ["top=1"]:
        assert "%" in run_command("senses", *arguments)
        assert "%" not in run_command("senses", "ckpt=vectors.txt", *arguments)
