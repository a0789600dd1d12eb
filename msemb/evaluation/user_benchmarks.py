"""Building the task of a user's benchmark file."""

from collections.abc import Sequence
from pathlib import Path

from msemb.errors import MsembError
from msemb.evaluation.datasets.items import Analogy, WordPair
from msemb.evaluation.datasets.layouts import ItemKind
from msemb.evaluation.datasets.user_files import UserFile
from msemb.evaluation.tasks.analogies import AnalogyTask, build_section_masks
from msemb.evaluation.tasks.base import Task
from msemb.evaluation.tasks.induction import InductionTask
from msemb.evaluation.tasks.similarity import SimilarityTask
from msemb.settings import format_setting_value
from msemb.settings.evaluate import EvaluateSettings
from msemb.settings.mappings import parse_mapping

MAX_SECTIONS = 100
"""Each section has a mask over all analogies, and its own bootstrap."""


def load_user_task(path: Path, settings: EvaluateSettings) -> Task:
    """Load the file at `path`. `settings` provides `encoding`, `columns` and `scale`."""
    file = UserFile(path, settings.encoding, parse_mapping("columns", settings.columns or ""))
    if file.kind is ItemKind.PAIRS:
        return _build_similarity_task(path, file.parse_pairs(), settings.scale)
    if file.kind is ItemKind.SENSES:
        return _build_induction_task(file)
    return _build_analogy_task(file.parse_analogies())


def _build_analogy_task(analogies: Sequence[Analogy]) -> Task:
    section_count = len({analogy.section for analogy in analogies})
    if section_count <= MAX_SECTIONS:
        return AnalogyTask(analogies, build_section_masks(analogies)).prepend_all_subset()
    task = AnalogyTask(analogies)
    task.notes.append(f"sections are scored only if there are at most {MAX_SECTIONS}, found {section_count:,}")
    return task


def _build_similarity_task(path: Path, pairs: Sequence[WordPair], scale: Sequence[float] | None) -> Task:
    low, high = min(pair.gold for pair in pairs), max(pair.gold for pair in pairs)
    if low == high:
        raise MsembError(f"{path}: every pair has the same score, {low:g}, so correlations are undefined")
    if scale and not scale[0] <= low < high <= scale[1]:
        raise MsembError(
            f"{path}: the scores range from {low:g} to {high:g}, outside scale={format_setting_value(scale)}"
        )
    task = SimilarityTask(pairs, scale=scale)
    if not scale:
        task.notes.append("mse and fake_sim are omitted, since they need the rating scale, such as scale='[0,10]'")
    return task


def _build_induction_task(file: UserFile) -> Task:
    """Build the task. In a concordance, labels that equal `predicted` are a model's own, and not gold labels."""
    task = InductionTask(file.parse_instances())
    if (predicted_labels := file.get_predicted_labels()) is None:
        return task
    corrected_words = {
        item.group for item, label in zip(task.items, predicted_labels, strict=True) if item.gold != label
    }
    uncorrected_words = sorted({item.group for item in task.items} - corrected_words)
    if not corrected_words:
        task.is_testable = False
        task.notes.append(
            "this concordance is uncorrected, so its scores compare a model with a model's own labels; correct "
            "the column `sense` or, if every label is right, delete the column `predicted`"
        )
    elif uncorrected_words:
        task.notes.append(
            f"no label was corrected for {', '.join(uncorrected_words[:5])} ({len(uncorrected_words)} in all); "
            "unless they were checked, these words inflate the scores"
        )
    return task
