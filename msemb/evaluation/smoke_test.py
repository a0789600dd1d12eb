"""The bundled benchmark `sample`: a model-labelled smoke test for the vocabulary of `corpus=sample`."""

from pathlib import Path

from msemb.evaluation.datasets.user_files import read_sense_instances, read_word_pairs
from msemb.evaluation.tasks.base import Task
from msemb.evaluation.tasks.induction import InductionTask
from msemb.evaluation.tasks.similarity import SimilarityTask

_DATA_DIRECTORY = Path(__file__).parent / "datasets" / "sample"


def _load_pairs() -> Task:
    return SimilarityTask(read_word_pairs(_DATA_DIRECTORY / "pairs.tsv"), scale=(0, 10))


def _load_senses() -> Task:
    return InductionTask(read_sense_instances(_DATA_DIRECTORY / "senses.tsv"))


SMOKE_TEST_BENCHMARKS = {"sample": _load_pairs, "sample-induction": _load_senses}
"""The loader of each task, by benchmark name."""
SMOKE_TEST_NOTE = (
    "sample and sample-induction are a model-labelled smoke test: a language model wrote their sentences, ratings and "
    "senses, for the vocabulary of corpus=sample. Don't cite their scores or tune on them."
)
