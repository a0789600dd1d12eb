"""A checkpoint holds no absolute path, and still finds its corpus."""

import json
import shutil
from pathlib import Path

import pytest

import msemb
from msemb.checkpoint import read_checkpoint, schema, storage
from msemb.cli import senses as senses_command
from msemb.errors import MsembError
from msemb.settings import resolve_train_settings
from msemb.training import run_training
from tests.cli.helpers import PAIRS_CSV
from tests.texts import generate_topic_lines

PRIVATE_NAMES = ("alice", "confidential")


@pytest.fixture
def train(small_train_settings, tmp_path, monkeypatch):
    """A function that trains a model. The cache and the working directory are empty."""
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    defaults = small_train_settings | {"model": "mssg", "senses": 2, "top_words": 6}
    return lambda corpus, out, **settings: msemb.train(**defaults | {"corpus": corpus, "out": out} | settings)


@pytest.fixture
def private_corpus(tmp_path):
    return write_corpus(tmp_path / "home/alice/confidential/study/topics.txt")


def write_corpus(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(f"{line.title()}!" for line in generate_topic_lines(seed=seed)))
    return path


def assert_no_private_names(directory, tmp_path):
    for path in filter(Path.is_file, directory.rglob("*")):
        assert not [name for name in (*PRIVATE_NAMES, str(tmp_path)) if name.encode() in path.read_bytes()], path


def assert_examples_are_original_text(model):
    examples = [example for sense in model.senses("bank") for example in sense.examples]
    assert examples and all(example.word == "Bank" and Path(example.file).is_file() for example in examples)
    return examples


@pytest.mark.parametrize("prefix", ["{tmp_path}", ".."])
def test_outputs_typed_paths_leak_no_directory(train, private_corpus, tmp_path, prefix):
    (private_corpus.parent / "pairs.csv").write_text(PAIRS_CSV)
    (private_corpus.parent / "terms.txt").write_text("bank\n")
    study = f"{prefix.format(tmp_path=tmp_path)}/home/alice/confidential/study"
    options = {"words": f"{study}/terms.txt", "benchmarks": [f"{study}/pairs.csv"], "data_dir": study}
    train(f"{study}/topics.txt", f"{study}/shared/run", keep_examples=True, **options).save(f"{study}/shared/copy")
    msemb.load(f"{study}/shared/run").save("elsewhere")
    msemb.report(f"{study}/shared/run", f"{study}/shared/a.html", words=["ariver"], benchmarks=options["benchmarks"])
    senses_command.main([f"ckpt={study}/shared/run", "word=bank", "sample=5", f"out={study}/shared/bank.tsv"])
    assert_no_private_names(private_corpus.parent / "shared", tmp_path)
    assert_no_private_names(tmp_path / "work", tmp_path)
    # The private record supplies the benchmark's path, and the repeated model.words doesn't conflict.
    resumed = msemb.train(resume=True, out=f"{study}/shared/run", words=options["words"])
    assert resumed.summary["scores"][0]["benchmark"].startswith("pairs")


@pytest.mark.parametrize("keeps_cache", [False, True])
@pytest.mark.parametrize("is_relative", [False, True])
def test_moved_project_finds_examples(train, tmp_path, monkeypatch, is_relative, keeps_cache):
    project = tmp_path / "project [1]"
    for seed, year in enumerate(("2019", "2020")):
        write_corpus(project / "data/raw" / year / f"{year}.txt", seed)
    if is_relative:
        monkeypatch.chdir(project)
    base = Path() if is_relative else project
    train(base / "data/raw", base / "checkpoints/run").save(base / "copy")
    monkeypatch.chdir(tmp_path / "work")
    moved = project.rename(tmp_path / "moved [2]")
    if not keeps_cache:
        shutil.rmtree(tmp_path / "cache")
    for directory in moved / "checkpoints/run", moved / "copy":
        examples = assert_examples_are_original_text(msemb.load(directory))
        assert {example.portable_file for example in examples} <= {"2019/2019.txt", "2020/2020.txt"}


def test_interrupted_run_resumes_after_project_moves(small_train_settings, train, tmp_path):
    def raise_interrupt(_settings, progress):
        if progress.position > 1:
            raise KeyboardInterrupt

    corpus = write_corpus(tmp_path / "project/data/topics.txt")
    overrides = small_train_settings | {"corpus": corpus, "out": tmp_path / "project/run", "save_every": 0}
    with pytest.raises(KeyboardInterrupt):
        run_training(resolve_train_settings(overrides | {"model.name": "skipgram"}), progress_callback=raise_interrupt)
    (tmp_path / "project").rename(tmp_path / "moved")
    shutil.rmtree(tmp_path / "cache")
    assert not read_checkpoint(tmp_path / "moved/run").summary.is_finished
    assert msemb.train(resume=True, out=tmp_path / "moved/run").summary["finished"]


def test_distant_corpus_is_found_by_private_record_or_corpus_setting(train, tmp_path):
    private_corpus = write_corpus(tmp_path / "five/levels/from/the/checkpoint/topics.txt")
    train(private_corpus, "run")
    shutil.rmtree(tmp_path / "cache/corpora")
    assert_examples_are_original_text(msemb.load("run"))
    shutil.rmtree(tmp_path / "cache")
    assert "topics.txt: this file of the corpus is missing" in msemb.load("run").senses("bank").notes[-1]
    renamed = private_corpus.rename(tmp_path / "renamed.txt")
    assert_examples_are_original_text(msemb.load("run", corpus=renamed))
    with pytest.raises(MsembError, match="is not the corpus that the model was trained on"):
        msemb.load("run", corpus=write_corpus(tmp_path / "other.txt", seed=1))


def test_released_checkpoint_with_absolute_paths_works_and_leaks_none(train, private_corpus, tmp_path):
    sources = [str(private_corpus), str(write_corpus(tmp_path / "other/more.txt", seed=1))]
    checkpoint = train(sources, None, tokenizer="words_v1", unit="line").checkpoint
    summary = checkpoint.summary.to_dict()
    summary["settings"] |= {"corpus": sources, "out": f"{private_corpus.parent}/run"}
    summary["scores"] = [{"ckpt": f"{private_corpus.parent}/run"}]
    summary["corpus"]["sources"] = sources
    del summary["corpus"]["sizes"]
    row = [sources[0], 3, "the ", "Bank", "", 0.5, "home/alice/confidential/study/topics.txt, line 3"]
    fragments = [json.dumps([[row]]).encode() if word == "bank" else b"" for word in checkpoint.words]
    (directory := tmp_path / "released").mkdir()
    tensors = checkpoint.tensors | schema.pack_example_fragments(fragments)
    storage.write_checkpoint_files(directory, summary, checkpoint.words, tensors)
    manifest = json.loads((directory / "summary.json").read_text())
    del manifest["storage"]["corpus_hints"]
    (directory / "summary.json").write_text(json.dumps(manifest))
    shutil.rmtree(tmp_path / "cache")

    assert_examples_are_original_text(msemb.load(directory))
    msemb.load(directory).save("copy")
    assert_examples_are_original_text(msemb.load("copy"))
    private_corpus.unlink()
    shutil.rmtree(tmp_path / "cache")
    msemb.report(directory, "report.html", scores=False)
    assert "topics.txt, line 3" in Path("report.html").read_text(encoding="utf-8")
    assert_no_private_names(tmp_path / "work", tmp_path)


@pytest.mark.parametrize(("setting", "content"), [("phrases", "ariver briver\n"), ("words", "bank\n")])
def test_export_onto_a_word_list_of_the_run_raises_despite_overwrite(setting, content, train, private_corpus, tmp_path):
    (path := tmp_path / "terms.txt").write_text(content)
    train(private_corpus, tmp_path / "run", epochs=1, top_words=None, **{setting: path})
    with pytest.raises(MsembError, match="Even overwrite=true"):
        msemb.load(tmp_path / "run").export(path, overwrite=True)
    assert path.read_text() == content
