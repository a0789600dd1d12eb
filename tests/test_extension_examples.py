"""The documented examples of a new sense rule, measure and benchmark work in the files that the docs name."""

import hashlib
import importlib
import re
import shutil
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pytest
from scipy.stats import spearmanr

import msemb
from msemb.cli import hydra_app, train
from msemb.embeddings.measures import MEASURES
from msemb.evaluation.registry import BENCHMARKS
from msemb.models.base import RULES
from msemb.settings import CONFIG_DIRECTORY, resolution
from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT, get_trained_model

ROOT = Path(__file__).parent.parent
RATED_PAIRS = [
    ("bank", "ariver", 3.0),
    ("bank", "amoney", 2.5),
    ("ariver", "briver", 4.0),
    ("amoney", "bmoney", 3.5),
    ("ariver", "amoney", 0.0),
    ("briver", "asport", 1.0),
]
PAIRS_TEXT = "".join(f"{word1}\t{word2}\t{score}\n" for word1, word2, score in RATED_PAIRS)


class CodeBlock(NamedTuple):
    source: str
    path: str
    """The file that the block belongs in: the last one that the preceding text names."""

    def copy_module_namespace(self):
        return dict(vars(importlib.import_module(self.path.removesuffix(".py").replace("/", "."))))


def find_code_block(content):
    """Return the only fenced code block in the docs that contains `content`."""
    blocks = []
    for page in [*ROOT.glob("docs/*.md"), *ROOT.glob("CONTRIBUTING.md")]:
        markdown = page.read_text(encoding="utf-8")
        for match in re.finditer(r"^```\w*\n(.*?)^```", markdown, re.MULTILINE | re.DOTALL):
            if content in match[1]:
                paths = re.findall(r"`((?:msemb|configs)/[\w/]+\.(?:py|yaml))`", markdown[: match.start()])
                blocks.append(CodeBlock(match[1], paths[-1]))
    assert len(blocks) == 1, f"expected 1 code block that contains {content!r}, found {len(blocks)}"
    return blocks[0]


def get_spearman_score(rows, measure):
    (value,) = (row["value"] for row in rows if (row["measure"], row["metric"]) == (measure, "spearman"))
    return value


def compute_spearman(similarity):
    gold_scores = [score for _, _, score in RATED_PAIRS]
    return spearmanr([similarity(word1, word2) for word1, word2, _ in RATED_PAIRS], gold_scores).statistic


@pytest.fixture(autouse=True)
def restore_registries():
    with patch.dict(RULES), patch.dict(MEASURES), patch.dict(BENCHMARKS):
        yield


@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_sense_rule_example_trains_and_disambiguates(engine, small_train_settings, tmp_path, monkeypatch):
    rule_block, preset_block = find_code_block("class RichGetRicher"), find_code_block("name: rich")
    namespace = rule_block.copy_module_namespace()
    exec(rule_block.source, namespace)
    configs = shutil.copytree(CONFIG_DIRECTORY, tmp_path / "configs")
    (tmp_path / preset_block.path).write_text(preset_block.source, encoding="utf-8")
    for module in resolution, hydra_app:
        monkeypatch.setattr(module, "CONFIG_DIRECTORY", configs)

    overrides = small_train_settings | {
        "model": "rich",
        "model.top_words": 6,
        "epochs": 10,
        "engine": engine,
        "out": tmp_path / "run",
    }
    train.main([f"{key}={value}" for key, value in overrides.items()])

    model = msemb.load(tmp_path / "run")
    assert isinstance(model.rule, namespace["RichGetRicher"])
    river_probabilities, money_probabilities = (
        model.disambiguate("bank", RIVER_CONTEXT),
        model.disambiguate("bank", MONEY_CONTEXT),
    )
    assert len(river_probabilities) == 3 and river_probabilities.sum() == pytest.approx(1)
    assert river_probabilities.argmax() != money_probabilities.argmax()


def test_measure_example_appears_in_similarity_and_evaluation(small_train_settings, tmp_path):
    block = find_code_block("def min_sim")
    exec(block.source, block.copy_module_namespace())
    model = get_trained_model(small_train_settings)

    def get_unit_sense_vectors(word):
        vectors = np.array([model.vector(word, sense.id) for sense in model.senses(word, examples=0)])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def compute_min_cosine(word1, word2):
        return (get_unit_sense_vectors(word1) @ get_unit_sense_vectors(word2).T).min()

    actual = model.similarity("bank", "ariver", measure="min_sim")
    assert actual == pytest.approx(compute_min_cosine("bank", "ariver"), abs=1e-5)
    assert actual < model.similarity("bank", "ariver", measure="max_sim")
    (tmp_path / "pairs.txt").write_text(PAIRS_TEXT, encoding="utf-8")
    rows = msemb.evaluate(model, benchmarks=[tmp_path / "pairs.txt"], bootstrap=0)
    assert get_spearman_score(rows, "min_sim") == pytest.approx(compute_spearman(compute_min_cosine))


def test_benchmark_example_is_evaluated_by_name(small_train_settings, tmp_path):
    block = find_code_block('"cups": Benchmark(')
    data = PAIRS_TEXT.encode()
    table_row = re.sub(r"<[^>]*SHA-256[^>]*>", hashlib.sha256(data).hexdigest(), block.source)
    exec(f"BENCHMARKS.update({{{table_row}}})", block.copy_module_namespace())
    (tmp_path / "cups").mkdir()
    (tmp_path / "cups/pairs.txt").write_bytes(data)
    model = get_trained_model(small_train_settings)

    rows = msemb.evaluate(model, benchmarks=["cups"], data_dir=tmp_path, bootstrap=0)  # data_dir disables downloads.

    assert {(row["benchmark"], row["n"]) for row in rows} == {("cups", len(RATED_PAIRS))}
    expected = compute_spearman(lambda word1, word2: model.similarity(word1, word2, measure="global_sim"))
    assert get_spearman_score(rows, "global_sim") == pytest.approx(expected)
