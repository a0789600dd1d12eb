"""Contextual models in the evaluator: `hf:NAME`, and objects with `embed_targets`."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

import msemb
from msemb.embeddings.targets import Context
from msemb.errors import MsembError
from msemb.evaluation import BenchmarkSuite, Verdict, run_evaluation
from msemb.evaluation.datasets.items import SenseInstance, SubstitutionInstance
from msemb.evaluation.instance_clustering import cluster_instances
from msemb.evaluation.tasks.induction import InductionTask
from msemb.evaluation.tasks.substitution import SubstitutionTask
from msemb.reports.output import format_summary, write_results
from msemb.reports.ranking import build_ranking_table
from msemb.settings.evaluate import EvaluateSettings
from tests.evaluation.generated import TOPIC_COUNT, WORDS, build_synthetic_model
from tests.tiny_transformer import save_tiny_transformer


class FunctionEncoder:
    """Applies `embed_target(left, target, right)` to each target, and records the arguments."""

    name = "encoder"

    def __init__(self, embed_target):
        self.embed_target, self.inputs = embed_target, []

    def embed_targets(self, texts, spans):
        inputs = [(text[:start], text[start:end], text[end:]) for text, (start, end) in zip(texts, spans, strict=True)]
        self.inputs += inputs
        return [self.embed_target(*parts) for parts in inputs]


def count_topics(left, target, right):
    topics = [int(word[1:]) % TOPIC_COUNT for word in f"{left} {right}".lower().split() if word in WORDS]
    return np.bincount(topics, minlength=TOPIC_COUNT)


def score_task(task, models):
    evaluation = run_evaluation(models, EvaluateSettings(bootstrap=0), BenchmarkSuite({"task": task}, []))
    return {
        (score.model_name, score.key.subset, score.key.measure, score.key.metric): score.value
        for score in evaluation.scores
    }


@pytest.fixture(scope="module")
def transformer_directory(tmp_path_factory):
    return save_tiny_transformer(tmp_path_factory.mktemp("transformer") / "tiny", WORDS, max_length=64)


def test_evaluate_pretrained_model_matches_direct_computation(transformer_directory, tmp_path):
    transformers, rng = pytest.importorskip("transformers"), np.random.default_rng(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(transformer_directory)
    network = transformers.AutoModel.from_pretrained(transformer_directory)
    lines, cosines = ["word1,word2,score,context1,context2"], []
    for score in range(12):
        sentences = rng.choice(WORDS, (2, 9)).tolist()
        contexts = [" ".join([*words[:4], f"<b>{words[4]}</b>", *words[5:]]) for words in sentences]
        lines.append(",".join([sentences[0][4], sentences[1][4], str(score), *contexts]))
        inputs = tokenizer([" ".join(words[1:8]) for words in sentences], return_tensors="pt")
        first, second = network(**inputs, output_hidden_states=True).hidden_states[2][:, 4]
        cosines.append(torch.cosine_similarity(first, second, dim=0).item())
    (tmp_path / "pairs.csv").write_text("\n".join(lines))
    output_directory = tmp_path / "out"
    rows = msemb.evaluate(
        ckpt=f"hf:{transformer_directory}",
        benchmarks=[str(tmp_path / "pairs.csv")],
        layers=2,
        context_window=3,
        out=output_directory,
    )
    values = {row["metric"]: row["value"] for row in rows}
    assert {(row["ckpt"], row["measure"], row["n"]) for row in rows} == {("hf:tiny", "encoder_sim", 12)}
    assert values["spearman"] == pytest.approx(spearmanr(cosines, range(12)).statistic)
    assert values["pearson"] == pytest.approx(np.corrcoef(cosines, range(12))[0, 1], abs=1e-4)
    metadata = json.loads((output_directory / "evaluation.json").read_text())
    assert metadata["models"][0]["encoder"] == {"revision": None, "layers": [2]}
    assert not any(str(transformer_directory.parent) in path.read_text() for path in output_directory.iterdir())


@pytest.mark.parametrize("is_encoder_first", [False, True])
def test_evaluate_encoder_beside_model_ranks_and_tests_both(evaluate_models, model, tmp_path, is_encoder_first):
    rng = np.random.default_rng(0)
    models = [model, FunctionEncoder(lambda *parts: rng.normal(size=8))][:: -1 if is_encoder_first else 1]
    benchmarks = ["scws", "ws353", "wic", "semeval2010-task14"]
    evaluation = evaluate_models(models, benchmarks=benchmarks, out=tmp_path, predictions=True)
    encoder_scores = [score for score in evaluation.scores if score.model_name == "encoder"]
    assert {score.key.benchmark for score in encoder_scores} == {"scws", "wic", "semeval2010-task14"}
    values = {
        score.key.measure: score.value
        for score in evaluation.scores
        if (score.key.benchmark, score.key.subset, score.key.metric) == ("scws", "all", "spearman")
    }
    (test,) = (
        test
        for test in evaluation.paired_tests
        if (test.key.benchmark, test.key.measure, test.other_measure) == ("scws", "local_sim", "encoder_sim")
    )
    assert test.difference == pytest.approx(values["local_sim"] - values["encoder_sim"])
    assert test.verdict is Verdict.BETTER
    assert [row[:3] for row in build_ranking_table(evaluation).rows] == [
        [1, "synthetic", None],
        [2, "encoder", "worse"],
    ]
    summary = format_summary(evaluation)
    assert "scws (all): synthetic by local_sim beats encoder" in summary
    assert "ws353: not scored" in summary
    write_results(evaluation)
    assert "senses of encoder" not in (tmp_path / "verdict.txt").read_text()
    rows = csv.DictReader((tmp_path / "results.csv").read_text("utf-8-sig").splitlines())
    assert {row["benchmark"] for row in rows if "different protocol" in row["label"]} == {"semeval2010-task14"}


def test_evaluate_encoder_paper_experiment_writes_figures(evaluate_models, tmp_path):
    settings = {"experiment": "paper", "context_window": [2, 5], "benchmarks": ["scws", "ws353"], "bootstrap": 0}
    write_results(evaluate_models(FunctionEncoder(count_topics), out=tmp_path, **settings))
    assert (tmp_path / "figure3.png").is_file()


def test_evaluate_encoder_topic_counts_solve_wic(evaluate_models):
    assert evaluate_models(FunctionEncoder(count_topics), benchmarks=["wic"]).scores[0].value > 0.9


def test_evaluate_encoder_receives_raw_text_cropped_to_window(tmp_path):
    path = tmp_path / "senses.tsv"
    path.write_text("word\tcontext\tsense\nbank\tOne Two “<b>Banks</b>”, três four\ta\nbank\tThe bank.\tb\n", "utf-8")
    encoder = FunctionEncoder(lambda *parts: [1.0])
    encoder.context_window = 1
    msemb.evaluate(encoder, benchmarks=[str(path)])
    assert encoder.inputs == [("Two “", "Banks", "”, três"), ("The ", "bank", ".")]


def test_induction_encoder_clusters_each_subset_separately():
    def build_instances(positions):
        return [SenseInstance("w", Context(f"{x} ", "", "w"), str(x // 10), "w") for x in positions]

    # Clustered together, the test instances would form one cluster, far from those of dev.
    task = InductionTask.from_splits({"test": build_instances([0, 1, 10, 11]), "dev": build_instances([150, 151] * 9)})
    encoder = FunctionEncoder(lambda left, *_: [np.cos(int(left) / 100), np.sin(int(left) / 100)])
    assert score_task(task, encoder)["encoder", "test", "encoder_sim", "ari"] == 1


@pytest.mark.parametrize("cluster_count", [2, 3, 6])
def test_cluster_instances_separated_groups_recovers_them(cluster_count):
    labels = torch.arange(90) % cluster_count
    vectors = 5 + torch.eye(16)[labels] + 0.05 * torch.randn(90, 16, generator=torch.Generator().manual_seed(0))
    clusters = cluster_instances(vectors)
    assert torch.equal(clusters[:, None] == clusters, labels[:, None] == labels)


@pytest.mark.parametrize("vectors", [torch.ones(1, 3), torch.eye(2), torch.ones(9, 3), torch.zeros(9, 3)])
def test_cluster_instances_degenerate_input_returns_one_cluster(vectors):
    assert not cluster_instances(vectors).any()


def test_substitution_several_models_share_candidates():
    instance = SubstitutionInstance("w40", Context("w44 ", " w48", "w40"), ["w44"], [1], ["rare", "w44", "w45"])
    angles = {"w40": 0, "rare": 0.1, "w44": 0.2, "w45": 1}
    encoder = FunctionEncoder(lambda left, target, right: [np.cos(angles[target]), np.sin(angles[target])])
    task, key = SubstitutionTask([instance]), ("encoder", "all", "encoder_sim", "gap")
    assert score_task(task, encoder)[key] == 0.5
    assert ("w44 ", "rare", " w48") in encoder.inputs
    assert score_task(task, [encoder, build_synthetic_model()])[key] == 1


@pytest.mark.parametrize(("output", "message"), [(1.0, r"returned shape \[\d+\]"), ([np.nan], "NaN"), ([], "shape")])
def test_evaluate_encoder_invalid_output_is_rejected(evaluate_models, output, message):
    with pytest.raises(MsembError, match=message):
        evaluate_models(FunctionEncoder(lambda *parts: output))


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"benchmarks": ["ws353"]}, "requires target words in context"), ({"objective": "scws//local_sim"}, "no measure")],
)
def test_evaluate_encoder_inapplicable_settings_fail_before_encoding(evaluate_models, settings, message):
    encoder = FunctionEncoder(count_topics)
    with pytest.raises(MsembError, match=message):
        evaluate_models(encoder, **settings)
    assert not encoder.inputs


@pytest.mark.parametrize("settings", [{"layers": -2}, {"objective": "scws//encoder_sim"}])
def test_evaluate_encoder_setting_without_encoder_is_rejected(evaluate_models, model, settings):
    with pytest.raises(MsembError, match="ckpt=hf:NAME"):
        evaluate_models(model, **settings)


def test_evaluate_missing_extra_fails_before_any_model_is_scored(evaluate_models, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    encoder = FunctionEncoder(count_topics)
    with pytest.raises(MsembError, match=r"pip install '\.\[transformers\]'"):
        evaluate_models([encoder, "hf:owner/model"])
    assert not encoder.inputs


def test_evaluate_command_pretrained_model_prints_no_library_messages(transformer_directory, tmp_path):
    arguments = [f"ckpt=hf:{transformer_directory}", "benchmarks=sample", "bootstrap=0", f"out={tmp_path}"]
    result = subprocess.run([sys.executable, "-m", "msemb", "evaluate", *arguments], capture_output=True, text=True)
    assert "encoder_sim (different protocol)" in result.stdout
    assert [line for line in result.stderr.splitlines() if line.strip() and "Encoding" not in line] == [
        "Scoring hf:tiny"
    ]


def test_evaluate_without_pretrained_model_never_imports_transformers(tmp_path):
    (tmp_path / "vectors.txt").write_text("3 2\nbank 1 0\nstate 0 1\npower 1 1\n")
    script = (
        "import sys, msemb, msemb.cli.main, msemb.training, msemb.tagging\n"
        f"msemb.evaluate({str(tmp_path / 'vectors.txt')!r}, benchmarks=['sample'], bootstrap=0)\n"
        "assert not {'transformers', 'huggingface_hub', 'tokenizers'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
