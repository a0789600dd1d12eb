"""Agreement with independent scorers, and with the published benchmark files."""

import csv
import hashlib

import pytest

import msemb
from msemb.evaluation import BENCHMARKS
from msemb.evaluation.benchmark_loading import load_benchmarks
from msemb.settings.evaluate import EvaluateSettings
from tests.evaluation.generated import find_row


def read_tsv(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t"))


def test_scws_scores_match_mssg_reference_values(shared_directory):
    rows = msemb.evaluate(
        shared_directory / "mssg-oracle/vectors.mssg.txt.xz",
        benchmarks=["scws"],
        data_dir=shared_directory / "benchmarks",
        context_window=[5, 1, 10],
        cosine_range=["raw", "shift", "mirror"],
        bootstrap=0,
    )
    expected = read_tsv(shared_directory / "mssg-oracle/expected-scws.tsv")
    assert len(expected) == 280
    for line in expected:
        value, covered_count = float(line.pop("value")), int(line.pop("n"))
        row = find_row(rows, **line | {"context_window": int(line["context_window"])})
        assert (row["value"], row["n"]) == (pytest.approx(value, abs=0.0005), covered_count), line


def test_registry_urls_and_checksums_match_manifest(shared_directory):
    manifest = {line["file"]: line for line in read_tsv(shared_directory / "benchmarks/MANIFEST.tsv")}
    for name, benchmark in BENCHMARKS.items():
        for file, sha256 in benchmark.files.items():
            relative_path = benchmark.get_local_path(name, file)
            assert hashlib.sha256((shared_directory / "benchmarks" / relative_path).read_bytes()).hexdigest() == sha256
            assert f"{benchmark.base_url}/{file}" in manifest[relative_path].values()
    directories = {benchmark.directory or name for name, benchmark in BENCHMARKS.items()}
    assert directories <= {line["benchmark"] for line in manifest.values()}


def test_builtin_benchmarks_have_published_sizes(shared_directory):
    suite = load_benchmarks(EvaluateSettings(benchmarks=["all"], data_dir=str(shared_directory / "benchmarks")))
    tasks, notes = suite.tasks, suite.notes
    sizes = {f"{name}/{subset}": int(mask.sum()) for name in tasks for subset, mask in tasks[name].subsets.items()}
    published = {"scws/all": 2003, "scws/distinct_words": 2003 - 241, "scws/dev": 1002, "ws353/all": 353}
    published |= {"ws353-sim/all": 203, "ws353-rel/all": 252, "simlex999/all": 999, "men/all": 3000, "men/test": 1000}
    published |= {"rw/all": 2034, "rg65/all": 65, "mc30/all": 30, "mturk287/all": 287, "yp130/all": 130}
    published |= {"simverb3500/all": 3500, "simverb3500/dev": 500, "multilingual-ws353/russian": 350}
    published |= {"google-analogy/semantic": 8869, "google-analogy/syntactic": 10675, "msr-analogy/all": 8000}
    published |= {"swesat-synonyms/test": 739, "wic/test": 1400, "wic/train": 5428, "semeval2010-task14/all": 8915}
    published |= {"trec/test": 500, "sst2/test": 1821, "sst2/dev": 872, "wnut17/test": 1287, "wnut17/dev": 1009}
    assert published.items() <= sizes.items() and not notes
    assert [len(tasks[name].items) for name in ("wnut17", "wikigold")] == [3394 + 1009 + 1287, 1696]
    assert len(tasks["semeval2010-task14"].group_ids.unique()) == 100
    assert not any(tasks[name].has_contexts for name in tasks if hasattr(tasks[name], "scale") and name != "scws")
    assert (tasks["simlex999"].items[0][:3], tasks["simverb3500"].items[0][:3]) == (
        ("old", "new", 1.58),
        ("take", "remove", 6.81),
    )
