"""Initialize online senses from a sample of each word's contexts in the subsampled corpus."""

import math

import torch

from msemb.contexts.windows import NO_WORD, extract_windows
from msemb.models.online_senses import OnlineSenseAssigner
from msemb.training.sampling import Sampler
from msemb.training.schedule import Schedule, derive_seed

CONTEXTS_PER_WORD = 64
TWO_STAGE_CONTEXTS_PER_WORD = 512
"""A two-stage rule never updates its centroids, so it needs a larger sample."""
OVERSAMPLING_FACTOR = 1.25
CHUNK_BATCH_SIZES = {"cpu": 2, "cuda": 64}


def initialize_senses(assigner: OnlineSenseAssigner, sampler: Sampler, schedule: Schedule, shard: slice) -> None:
    """Sample contexts for every splittable word, and pass them with `shard` to `assigner.initialize_from_contexts`."""
    contexts_per_word = TWO_STAGE_CONTEXTS_PER_WORD if assigner.rule.is_two_stage else CONTEXTS_PER_WORD
    contexts_per_word = max(contexts_per_word, 4 * assigner.max_senses)
    width, device = assigner.rule.width, sampler.device
    expected_counts = sampler.kept_counts.to(device)
    # Read only the fraction of the corpus that the rarest splittable word needs.
    corpus_fraction = min(1.0, contexts_per_word / float(expected_counts[assigner.splittable_ids].min()))
    probabilities = OVERSAMPLING_FACTOR * contexts_per_word / (corpus_fraction * expected_counts)
    probabilities *= assigner.splittable_mask
    generator = sampler.create_generator(derive_seed(schedule.settings.seed))
    chunk_order = sampler.sample_uniform((schedule.chunk_count,), generator).argsort()
    chunks = chunk_order[: math.ceil(corpus_fraction * schedule.chunk_count)]
    slot_batches, context_batches = [], []
    for chunk_batch in chunks.split(CHUNK_BATCH_SIZES[device.type]):
        tokens = sampler.sample_tokens(chunk_batch.tolist(), generator, padding=1)
        uniform_samples = sampler.sample_uniform(tokens.word_ids.shape, generator)
        sample_mask = uniform_samples < probabilities.index_select(0, tokens.word_ids)
        positions = (sample_mask & tokens.target_mask).nonzero()[:, 0]
        slot_batches.append(assigner.word_slots[tokens.word_ids[positions]])
        context_batches.append(extract_windows(tokens.word_ids, tokens.line_ids, positions, width))
    slots, context_ids = torch.cat(slot_batches), torch.cat(context_batches)

    # Sort by slot, in random order within each slot, and keep each slot's first non-empty contexts.
    order = (slots.double() + sampler.sample_uniform(slots.shape, generator)).argsort()
    order = order[(context_ids[order] != NO_WORD).any(dim=1)]
    slots = slots[order]
    ranks = torch.arange(len(slots), device=device) - torch.searchsorted(slots, slots)
    keep_mask = ranks < contexts_per_word
    contexts_by_slot = context_ids.new_full((len(assigner.splittable_ids), contexts_per_word, 2 * width), NO_WORD)
    contexts_by_slot[slots[keep_mask], ranks[keep_mask]] = context_ids[order[keep_mask]]
    remaining_epochs = (schedule.end_position - schedule.warmup_end_position) / schedule.chunk_count
    remaining_counts = expected_counts[assigner.splittable_ids] * remaining_epochs
    assigner.initialize_from_contexts(contexts_by_slot, remaining_counts, shard)
