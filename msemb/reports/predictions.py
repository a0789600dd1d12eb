"""The table of per-item predictions, written as predictions.csv."""

from collections.abc import Iterator
from itertools import batched
from typing import Any

from msemb.embeddings.targets import Context
from msemb.evaluation.results import Evaluation
from msemb.evaluation.tasks.base import Task
from msemb.reports.score_tables import format_measure
from msemb.reports.tables import Table, format_csv_rows

_KEY_COLUMNS = ("ckpt", "benchmark", "measure", "context_window", "cosine_range", "label")
_ITEM_COLUMNS = ("item", "subsets", "words", "gold")
_ROWS_PER_CHUNK = 1000


def iter_predictions_csv(evaluation: Evaluation) -> Iterator[str]:
    """Yield the file in chunks: one row per model, measure and item. An item that is not covered has no prediction."""
    yield Table("", [*_KEY_COLUMNS, *_ITEM_COLUMNS, "prediction"], []).to_csv()
    yield from map(format_csv_rows, batched(_iter_prediction_rows(evaluation), _ROWS_PER_CHUNK))


def _iter_prediction_rows(evaluation: Evaluation) -> Iterator[tuple]:
    for benchmark, entry in evaluation.benchmarks.items():
        item_cells, covered_mask = _build_item_cells(entry.task), entry.covered_mask.tolist()
        for model_name, predictions in entry.predictions.items():
            for prediction in predictions:
                measure, variant = prediction.measure, (prediction.context_window, prediction.cosine_range)
                key_cells = model_name, benchmark, measure, *variant, format_measure(measure)
                values = prediction.display_values or prediction.values.tolist()
                for index, cells in item_cells.items():
                    yield *key_cells, *cells, _to_cell(values[index]) if covered_mask[index] else None


def _build_item_cells(task: Task) -> dict[int, tuple]:
    """Return the `_ITEM_COLUMNS` of each item, by index. Items in no subset, which only train a probe, are omitted."""
    subset_masks = {name: mask.tolist() for name, mask in task.subsets.items()}
    item_cells = {}
    for index, item in enumerate(task.items):
        if subsets := [name for name, mask in subset_masks.items() if mask[index]]:
            inputs = item[: item._fields.index("gold")]
            words = " | ".join(_to_cell(field) for field in inputs if not isinstance(field, Context))
            item_cells[index] = index + 1, _to_cell(subsets), words, _to_cell(item.gold)
    return item_cells


def _to_cell(value: Any) -> Any:
    if isinstance(value, list):
        return " ".join(value)
    return float(value) if isinstance(value, bool) else value
