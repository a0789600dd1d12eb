"""Runs a model's stages in order, from the one in which its checkpoint was saved."""

from collections.abc import Mapping
from dataclasses import replace

from torch import Tensor

from msemb.checkpoint import Checkpoint, Stage, schema
from msemb.checkpoint.validation import translate_load_errors
from msemb.models import Lexicon, SenseStage
from msemb.models.contextual import ContextualRule
from msemb.training.checkpointer import Checkpointer
from msemb.training.deduplication import estimate_copy_limits, remove_repeats
from msemb.training.resources import release_free_memory
from msemb.training.run import RunContext
from msemb.training.sense_induction import SenseInductionRunner
from msemb.training.sense_refinement import SenseRefiner, has_finished_senses
from msemb.training.sense_training import SenseVectorTrainer
from msemb.training.temporary_files import TensorOffloader, release_mapped_pages
from msemb.training.trainer import Trainer


def run_stages(
    run: RunContext, checkpointer: Checkpointer, saved: Checkpoint | None
) -> tuple[Lexicon, dict[str, Tensor]]:
    """Return the finished lexicon and the skip-gram vectors, as `Trainer.extract_results` does.

    The stage that restores its state from `saved` clears `saved.tensors`, to free their memory.
    """
    if run.rule.sense_stage is not SenseStage.POST_HOC:
        return _train_vectors(run, checkpointer, saved)
    with checkpointer.timer.measure_time():
        copy_limits = estimate_copy_limits(run.data.token_ids)
    with TensorOffloader() as offloader:
        if saved is None or saved.stage is Stage.TRAINING_VECTORS:
            vectors = offloader.offload(
                _train_vectors(_limit_repeats(run, checkpointer, copy_limits.vectors), checkpointer, saved)[1]
            )
            saved = None
        else:
            vectors = offloader.offload({key: saved.tensors[key].to(run.device) for key in schema.SKIPGRAM_VECTOR_KEYS})
        run = _limit_repeats(run, checkpointer, copy_limits.senses)
        if saved is not None and has_finished_senses(saved):
            lexicon = saved.lexicon.to(run.device)
        else:
            lexicon = _learn_senses(run, checkpointer, vectors, offloader, saved)
        release_free_memory()
        vectors = dict(vectors)
    if isinstance(run.rule, ContextualRule):
        with checkpointer.timer.measure_time():
            lexicon = SenseRefiner(run, checkpointer, lexicon, vectors).refine_senses()
    return lexicon, vectors


def _limit_repeats(run: RunContext, checkpointer: Checkpointer, max_copy_count: int) -> RunContext:
    """`checkpointer` keeps the original run, so a checkpoint stores the word counts of the whole corpus."""
    with checkpointer.timer.measure_time():
        return replace(run, data=remove_repeats(run.data, max_copy_count))


def _train_vectors(
    run: RunContext, checkpointer: Checkpointer, saved: Checkpoint | None
) -> tuple[Lexicon, dict[str, Tensor]]:
    trainer = Trainer(run, checkpointer)
    _initialize_trainer(trainer, saved)
    trainer.train()
    return trainer.extract_results()


def _learn_senses(
    run: RunContext,
    checkpointer: Checkpointer,
    skipgram_vectors: Mapping[str, Tensor],
    offloader: TensorOffloader,
    saved: Checkpoint | None,
) -> Lexicon:
    """Induce the senses, and train their vectors."""
    if saved is not None and saved.stage is Stage.TRAINING_SENSES:
        lexicon = saved.lexicon.to(run.device)
    else:
        runner = SenseInductionRunner(run, checkpointer, skipgram_vectors, offloader)
        if saved is not None:
            _restore_stage(runner, saved)
        lexicon, saved = runner.induce_senses(), None
        del runner  # Free the fitted batches, if they are on a GPU.
        release_mapped_pages(run.data.token_ids)
    if not run.settings.model.sense_epochs or not len(lexicon.sense_vectors):
        return lexicon
    release_free_memory()
    trainer = SenseVectorTrainer(run, checkpointer, lexicon, skipgram_vectors, offloader)
    del lexicon  # The trainer offloads part of it.
    _initialize_trainer(trainer, saved)
    trainer.train()
    with checkpointer.timer.measure_time():
        return trainer.build_lexicon()


def _initialize_trainer(trainer: Trainer, saved: Checkpoint | None) -> None:
    if saved is None:
        trainer.initialize_weights()
    else:
        _restore_stage(trainer, saved)


def _restore_stage(stage: Trainer | SenseInductionRunner, saved: Checkpoint) -> None:
    with translate_load_errors(saved.directory):
        stage.load_state_dict(saved.tensors)
    saved.tensors.clear()
