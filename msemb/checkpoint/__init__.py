"""Checkpoint schema and storage. Nothing here imports `msemb.training`, so loading a model stays fast."""

from msemb.checkpoint.checkpoint import Checkpoint, load_checkpoint, read_checkpoint
from msemb.checkpoint.schema import Stage, Summary, TrainingProgress

__all__ = ["Checkpoint", "Stage", "Summary", "TrainingProgress", "load_checkpoint", "read_checkpoint"]
