"""Training: the pipeline, the trainer, engines, resuming and distributed runs."""

from msemb.training.pipeline import TrainingResult, run_training

__all__ = ["TrainingResult", "run_training"]
