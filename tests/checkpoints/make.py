"""Write tiny checkpoints of the given kinds: python -m tests.checkpoints.make NAME...

Add one whenever a release stores something new. `format-N` has those of the releases whose newest format is N. Never
rewrite a released one, since users keep their checkpoints.
"""

import json
import re
import shutil
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import pytest

import msemb
from msemb.checkpoint import storage
from msemb.settings import list_model_names
from msemb.training.signals import Interrupted
from tests.interrupts import send_signal_when
from tests.texts import generate_topic_lines
from tests.tiny_transformer import save_tiny_transformer

TINY_SETTINGS = {
    "top_words": 5,
    "dim": 6,
    "epochs": 6,
    "sample": 0.01,
    "min_count": 40,
    "threads": 1,
    "device": "cpu",
    "progress": False,
}
CONTEXT = "ariver briver bank criver"
EXPECTED_OUTPUTS_FILE = "answers.json"
RESUMED_SENSES_FILE = "inducing-resumed.json"


def generate_induction_corpus():
    """Return lines that need two clustering batches, each with an ambiguous word: `bank`, then `pitch`."""
    return [re.sub("z(music|sport)", "pitch", line) for line in generate_topic_lines(6000)]


def compute_outputs(model):
    """Return the outputs that every later version must reproduce for this checkpoint."""
    probabilities = model.disambiguate("bank", CONTEXT).tolist()
    vectors = [model.vector("bank", sense).tolist() for sense in (None, *range(len(probabilities)))]
    return {"words": len(model), "probabilities": probabilities, "vectors": vectors}


def get_sense_vectors(model):
    """Return the sense vectors of each split word."""
    return {
        word: [model.vector(word, sense).tolist() for sense in range(sense_count)]
        for word, sense_count in zip(model.words, model.lexicon.sense_counts.tolist(), strict=True)
        if sense_count > 1
    }


def train_until(condition, lines, model_name, **settings):
    """Train until `condition(progress)` is true, which leaves an unfinished checkpoint."""
    with pytest.MonkeyPatch.context() as monkeypatch, pytest.raises(Interrupted):
        send_signal_when(monkeypatch, lambda _, progress: condition(progress))
        msemb.train(lines, model_name, **TINY_SETTINGS | settings)


def write_json(path, entries):
    """Write one entry per line."""
    lines = [f'"{key}": {json.dumps(value)}' for key, value in entries.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def train_fixture(out, model_name="anchored", **settings):
    return msemb.train(generate_topic_lines(), model_name, **TINY_SETTINGS | settings, out=out)


def write_contextual_fixture(out):
    """The encoder is not part of the fixture, so the recorded outputs are those of the ridge encoder."""
    save_tiny_transformer(Path("encoder"), dict.fromkeys(" ".join(generate_topic_lines()).split()))
    train_fixture(out, "contextual", encoder="encoder", top_words=1, senses=2, threshold=1.0)


def write_phrase_fixture(out):
    Path("terms.txt").write_text("river bank\n", encoding="utf-8")
    lines = [*generate_topic_lines(), *["ariver River  Bank briver"] * 50]
    msemb.train(lines, "anchored", **TINY_SETTINGS, phrases="terms.txt", out=out)


def write_compact_fixture(out):
    """Export a model that has phrases and sense names."""
    write_phrase_fixture(Path("phrases"))
    msemb.load("phrases").edit_senses("bank", names={0: "first sense"}).export(out, "compact")


def write_imported_fixture(out):
    train_fixture(None, "mssg").export("vectors.txt", "mssg")
    msemb.load("vectors.txt").export(out, "compact")


def write_sense_training_fixture(out):
    def has_trained_senses(progress):
        return progress.sense_training is not None and progress.sense_training.position > 0

    train_until(has_trained_senses, generate_topic_lines(), "anchored", sense_epochs=4, out=out)


FIXTURE_WRITERS = {name: partial(train_fixture, model_name=name) for name in list_model_names()} | {
    "contextual": write_contextual_fixture,
    "diagnostic": partial(train_fixture, model_name="mssg", pseudowords=1),
    "examples": partial(train_fixture, model_name="mssg", keep_examples=True),
    "phrases": write_phrase_fixture,
    "compact": write_compact_fixture,
    "compact-imported": write_imported_fixture,
    "training-senses": write_sense_training_fixture,
}


def main():
    root = Path(__file__).absolute().parent / f"format-{storage.FORMAT_VERSION}"
    outputs_path = root / EXPECTED_OUTPUTS_FILE
    outputs = json.loads(outputs_path.read_bytes()) if outputs_path.exists() else {}
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as temporary_directory, chdir(temporary_directory):
            FIXTURE_WRITERS[name](Path("fixture"))
            shutil.copytree("fixture", root / name, ignore=shutil.ignore_patterns(storage.LOCK_FILE))
        outputs[name] = compute_outputs(msemb.load(root / name, context_encoder="ridge"))
        write_json(outputs_path, outputs)


if __name__ == "__main__":
    main()
