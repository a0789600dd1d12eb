"""The loaders of the built-in benchmarks. Each builds a `Task`, with its subsets, from local files."""

from collections.abc import Callable
from pathlib import Path

from msemb.evaluation.datasets import readers, sense_readers
from msemb.evaluation.datasets.items import SenseInstance, WordPair
from msemb.evaluation.datasets.readers import PairColumns
from msemb.evaluation.datasets.user_files import read_word_pairs
from msemb.evaluation.tasks.analogies import AnalogyTask, build_section_masks
from msemb.evaluation.tasks.base import Task
from msemb.evaluation.tasks.induction import InductionTask, SemEvalInductionTask
from msemb.evaluation.tasks.outliers import OutlierTask
from msemb.evaluation.tasks.probes import EntityRecognitionTask
from msemb.evaluation.tasks.similarity import MultilingualSimilarityTask, SimilarityTask
from msemb.evaluation.tasks.substitution import SubstitutionTask
from msemb.evaluation.tasks.synonyms import SynonymTask
from msemb.evaluation.tasks.wic import WordInContextTask

TaskLoader = Callable[..., Task]
MULTILINGUAL_COLUMNS = PairColumns(score_header="Score")
# The tuning sets exclude these words.
COARSEWSD_HELD_OUT_WORDS = ("bow",)
SENSEVAL3_HELD_OUT_WORDS = ("note", "operate")
_COARSEWSD_WORDS_NOTE = "the test words are those of CoarseWSD-20's train files, which are a tuning set of msemb"


def rated(low: float, high: float, columns: PairColumns | None = None) -> TaskLoader:
    """Return a loader for rated word pairs, in one file or in three: all, dev and test.

    Args:
        low: The lowest possible rating.
        high: The highest possible rating.
        columns: The layout of the files. None reads them as a user's file.
    """

    def read_pairs(path: Path) -> list[WordPair]:
        return read_word_pairs(path) if columns is None else readers.read_rated_pairs(path, columns)

    def load_task(*paths: Path) -> Task:
        splits = dict(zip(("all", "dev", "test"), map(read_pairs, paths), strict=False))
        return SimilarityTask.from_splits(splits, scale=(low, high))

    return load_task


def build_probe_loader(task_type: type[Task], read_split: Callable[[Path], list]) -> TaskLoader:
    """Return a loader that applies `read_split` to two or three files: test, train and dev."""

    def load_task(*paths: Path) -> Task:
        return task_type.from_splits(dict(zip(("test", "train", "dev"), map(read_split, paths), strict=False)))

    return load_task


def load_scws(path: Path) -> Task:
    pairs = readers.read_scws(path)
    has_odd_id = [pair_id % 2 == 1 for pair_id in range(1, len(pairs) + 1)]
    subsets = {
        "all": [True] * len(pairs),
        "distinct_words": [pair.word1.lower() != pair.word2.lower() for pair in pairs],
        "dev": has_odd_id,
        "test": [not is_odd for is_odd in has_odd_id],
    }
    return SimilarityTask(pairs, subsets, scale=(0, 10))


def load_men(natural_form_path: Path, dev_path: Path, test_path: Path) -> Task:
    """Load MEN, removing the part-of-speech suffix ("-n") from the lemmas of the dev and test files."""
    splits = {"all": readers.read_rated_pairs(natural_form_path, PairColumns())}
    for name, path in ("dev", dev_path), ("test", test_path):
        splits[name] = [
            WordPair(pair.word1.rpartition("-")[0], pair.word2.rpartition("-")[0], pair.gold)
            for pair in readers.read_rated_pairs(path, PairColumns())
        ]
    return SimilarityTask.from_splits(splits, scale=(0, 50))


def get_language(path: Path) -> str:
    """Return "german" for wordsim353-german.txt."""
    return path.stem.partition("-")[2]


def load_multilingual_ws353(*paths: Path) -> Task:
    pairs_by_language = {get_language(path): readers.read_rated_pairs(path, MULTILINGUAL_COLUMNS) for path in paths}
    return MultilingualSimilarityTask.from_splits(pairs_by_language, scale=(0, 10))


def load_google_analogy(path: Path) -> Task:
    analogies = readers.read_google_analogies(path)
    syntactic_mask = [analogy.section.startswith("gram") for analogy in analogies]
    subsets = {"semantic": [not is_syntactic for is_syntactic in syntactic_mask], "syntactic": syntactic_mask}
    return AnalogyTask(analogies, subsets | build_section_masks(analogies)).prepend_all_subset()


def load_msr_analogy(path: Path) -> Task:
    analogies = readers.read_msr_analogies(path)
    return AnalogyTask(analogies, build_section_masks(analogies)).prepend_all_subset()


def load_swesat(test_path: Path, train_path: Path) -> Task:
    splits = {"test": readers.read_synonym_questions(test_path), "train": readers.read_synonym_questions(train_path)}
    return SynonymTask.from_splits(splits).prepend_all_subset()


def load_wic(*paths: Path) -> Task:
    splits = map(readers.read_wic, paths[::2], paths[1::2])
    return WordInContextTask.from_splits(dict(zip(("test", "dev", "train"), splits, strict=True)))


def load_semeval2010(data_path: Path, key_path: Path) -> Task:
    instances = readers.read_semeval(data_path, key_path)
    noun_mask = [instance.group.endswith(".n") for instance in instances]
    subsets = {"nouns": noun_mask, "verbs": [not is_noun for is_noun in noun_mask]}
    return SemEvalInductionTask(instances, subsets).prepend_all_subset()


def load_wikigold(path: Path) -> Task:
    """Load WikiGold, which has no published split, with every fourth article as the test set."""
    documents = list(enumerate(readers.read_conll(path), 1))
    test = [sentence for number, document in documents if number % 4 == 0 for sentence in document]
    train = [sentence for number, document in documents if number % 4 for sentence in document]
    return EntityRecognitionTask.from_splits({"test": test, "train": train})


def load_lexical_substitution(
    test_path: Path, test_gold_path: Path, trial_path: Path, trial_gold_path: Path, candidates_path: Path
) -> Task:
    candidates = sense_readers.read_substitution_candidates(candidates_path)
    test = sense_readers.read_substitutions(test_path, test_gold_path, candidates, encoding="latin-1")
    dev = sense_readers.read_substitutions(trial_path, trial_gold_path, candidates)
    task = SubstitutionTask.from_splits({"test": test, "dev": dev})
    task.subsets["all"] = task.subsets["test"] | task.subsets["dev"]
    return task


def load_outliers(*group_paths: Path) -> Task:
    return OutlierTask([case for path in group_paths for case in sense_readers.read_outlier_group(path)])


def load_coarsewsd(*paths: Path) -> Task:
    """Load pairs of files, `WORD/SPLIT.data.txt` and `WORD/SPLIT.gold.txt`. The train files are the subset `dev`."""
    splits: dict[str, list[SenseInstance]] = {"test": [], "dev": []}
    for data_path, gold_path in zip(paths[::2], paths[1::2], strict=True):
        word, subset = data_path.parent.name, "test" if data_path.name.startswith("test") else "dev"
        if subset == "test" or word not in COARSEWSD_HELD_OUT_WORDS:
            splits[subset] += sense_readers.read_coarsewsd(word, data_path, gold_path)
    task = InductionTask.from_splits(splits)
    task.notes.append(_COARSEWSD_WORDS_NOTE)
    return task


def load_wsiatscale(path: Path) -> Task:
    task = InductionTask(sense_readers.read_wsiatscale(path))
    task.notes.append(_COARSEWSD_WORDS_NOTE)
    return task


def load_senseval3(data_path: Path, key_path: Path, sense_map_path: Path) -> Task:
    instances = sense_readers.read_senseval3(data_path, key_path, sense_map_path)
    return InductionTask([instance for instance in instances if instance.word not in SENSEVAL3_HELD_OUT_WORDS])
