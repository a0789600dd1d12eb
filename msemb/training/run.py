"""The inputs and counters that all stages of one training run share."""

from dataclasses import dataclass
from pathlib import Path

import torch

from msemb.checkpoint import TrainingProgress
from msemb.models import SenseRule
from msemb.settings import TrainSettings
from msemb.training.data import TrainingData
from msemb.training.distributed.process_group import ProcessGroup
from msemb.training.engines import Engine


@dataclass(frozen=True)
class RunContext:
    settings: TrainSettings
    rule: SenseRule
    data: TrainingData
    device: torch.device
    engine_class: type[Engine]
    thread_count: int
    process_group: ProcessGroup
    output_directory: Path | None
    """Locked for the whole run. None if the run isn't saved, and on every rank but 0."""
    progress: TrainingProgress
    """Updated in place by the stage that is running."""
