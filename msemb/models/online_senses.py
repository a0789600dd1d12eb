"""Online sense assignment: map tokens to sense rows during training, and maintain each sense's centroid."""

from threading import Lock

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from msemb.clustering.kmeans import build_membership_matrix, run_spherical_kmeans
from msemb.contexts.vectors import MeanContextVectors
from msemb.contexts.windows import NO_WORD
from msemb.models.base import Evidence
from msemb.models.objectives import Objective
from msemb.models.rules import OnlineSenseRule, draw

INIT_BATCH_SIZES = {"cpu": 64, "cuda": 2048}
"""Words clustered per batch during initialization. A CPU batch must fit in the cache."""
TARGET_NEW_SENSE_REQUESTS = 15
"""With `model.threshold` unset, the threshold is chosen so that the median word has this many contexts below it."""


class OnlineSenseAssigner(nn.Module):
    """Assigns senses to tokens. Each splittable word has one slot of K = `model.senses` rows.

    Sense k of slot s is row `vocab_size + s * K + k` of the token table. Except for `initialize_from_contexts`, no
    method synchronizes with the device or has a data-dependent shape, so they can be captured in a CUDA graph. The
    `contexts_type` parameters let an engine supply a compiled implementation of `MeanContextVectors`. Threads may
    assign senses concurrently, and lose no update, if its `add_to_rows` is thread-safe.
    """

    sums: Tensor
    """[slots * K, dim]: the sum of each sense's context vectors; for a two-stage rule, their initial mean."""
    counts: Tensor
    """[slots * K]: the number of contexts assigned to each sense; 0 if the sense does not exist yet."""
    threshold: Tensor
    """The cosine below which a context requests a new sense."""
    warmup_vectors: Tensor | None
    """[vocab_size, dim]: the word vectors at the end of the warm-up, for a two-stage rule."""

    def __init__(
        self, rule: OnlineSenseRule, objective: Objective, splittable_ids: Tensor, word_counts: Tensor
    ) -> None:
        super().__init__()
        self.rule, self.splittable_ids, self.max_senses = rule, splittable_ids, rule.settings.model.senses
        self._assigns_randomly = rule.settings.model.random_senses
        self.adds_senses = rule.is_nonparametric and not self._assigns_randomly
        self._context_table = objective.context_table
        vocab_size, slot_count, device = len(word_counts), len(splittable_ids), splittable_ids.device
        self.word_table, self.sense_table = objective.token_table.split([vocab_size, slot_count * self.max_senses])
        self.splittable_mask = torch.zeros(vocab_size, dtype=torch.bool, device=device).index_fill_(
            0, splittable_ids, True
        )
        # Unsplittable words add zeros to an arbitrary slot. Spreading them avoids contention among GPU atomics.
        self.word_slots = torch.arange(vocab_size, device=device) % slot_count
        self.word_slots[splittable_ids] = torch.arange(slot_count, device=device)
        self.word_weights = (word_counts.sum() / word_counts).log1p().float() if rule.is_two_stage else None
        # Per slot, the context ids of one token that requests a new sense. All other tokens write to the last row.
        self.new_sense_contexts = torch.full((slot_count + 1, 2 * rule.width), NO_WORD, device=device)
        self._lock = Lock()  # for writes to `counts` and `new_sense_contexts`
        self.register_buffer("sums", torch.zeros_like(self.sense_table))
        self.register_buffer("counts", torch.zeros(len(self.sums), dtype=torch.float64, device=device))
        self.register_buffer("threshold", torch.tensor(rule.settings.model.threshold or 0.0, device=device))
        self.register_buffer("warmup_vectors", torch.zeros_like(self.word_table) if rule.is_two_stage else None)

    def compute_centroids(self, rows: Tensor) -> Tensor:
        """Return the centroids [n, dim] of the sense `rows` [n]."""
        return self.sums[rows] if self.rule.is_two_stage else self.sums[rows] / self.counts[rows, None].float()

    def initialize_from_contexts(self, context_ids: Tensor, remaining_counts: Tensor, shard: slice) -> None:
        """Initialize senses by clustering sampled contexts, replacing any earlier initialization.

        Args:
            context_ids: [slots, n, 2 * width], each slot's contexts in random order.
            remaining_counts: [slots], the expected occurrences of each slot's word in the rest of the run.
            shard: The batches of slots to initialize. The other slots are zeroed, so that shards can be summed.
        """
        if self.warmup_vectors is not None:
            self.warmup_vectors.copy_(self.word_table)
        for table in self.sense_table, self.sums, self.counts:
            table.zero_()
        batch_size = INIT_BATCH_SIZES[context_ids.device.type]
        batches = torch.arange(len(context_ids), device=context_ids.device).split(batch_size)[shard]
        cosines = torch.cat(
            [self.sums[:0, 0], *(self._initialize_slots(slots, context_ids[slots]) for slots in batches)]
        )
        if self.adds_senses and self.rule.settings.model.threshold is None and len(cosines):
            quantile = TARGET_NEW_SENSE_REQUESTS / remaining_counts.median().clamp(min=10 * TARGET_NEW_SENSE_REQUESTS)
            self.threshold.copy_(cosines.kthvalue(1 + int(quantile * len(cosines))).values)

    def _initialize_slots(self, slots: Tensor, context_ids: Tensor) -> Tensor:
        """Initialize `slots`. For a nonparametric rule, return each context's cosine with its word's mean context."""
        contexts = self._encode_contexts(context_ids.flatten(0, 1), MeanContextVectors)
        vectors = contexts.vectors.unflatten(0, context_ids.shape[:2])
        valid_mask = (context_ids != NO_WORD).any(dim=2)
        if self.adds_senses or self._assigns_randomly:
            cluster_count = 1 if self.adds_senses else self.max_senses
            labels = torch.arange(valid_mask.shape[1], device=valid_mask.device).expand_as(valid_mask) % cluster_count
        else:
            labels = run_spherical_kmeans(vectors, valid_mask, self.max_senses)
        membership = build_membership_matrix(labels, valid_mask, self.max_senses)
        sums, counts = membership @ vectors, membership.sum(dim=2)
        mean = sums.sum(dim=1, keepdim=True) / counts.sum(dim=1).clamp(min=1)[:, None, None]
        word_vectors = self.word_table[self.splittable_ids[slots], None]
        rows = self._get_sense_rows(slots)
        self.sense_table[rows] = self._offset_vectors(
            word_vectors, (sums - counts[..., None] * mean) * (not self.adds_senses)
        )
        if self.adds_senses or self.rule.is_two_stage:
            # Give the first sense a count of 1, the same as the senses that are later created from one context each.
            sums, counts = sums / counts[..., None].clamp(min=1), counts.clamp(max=1)
        counts[:, 0] += counts.sum(dim=1) == 0  # A word with no sampled context still needs one sense.
        self.sums[rows], self.counts[rows] = sums, counts.double()
        return torch.cosine_similarity(vectors, mean, dim=2)[valid_mask] if self.adds_senses else mean[:0, 0, 0]

    def forward(
        self,
        word_ids: Tensor,
        context_ids: Tensor,
        target_mask: Tensor,
        uniform_samples: Tensor,
        contexts_type: type[MeanContextVectors] = MeanContextVectors,
    ) -> Tensor:
        """Assign a sense to each token, and return its row [tokens] in the token table.

        Args:
            word_ids: [tokens]
            context_ids: [tokens, 2 * width]
            target_mask: [tokens], True for the tokens that update centroids and counts.
            uniform_samples: [tokens], in [0, 1), for rules that sample.
            contexts_type: The implementation of mean context vectors.
        """
        slots, is_split = self.word_slots[word_ids], self.splittable_mask[word_ids]
        evidence = self._build_evidence(slots, context_ids, contexts_type)
        if self._assigns_randomly:
            senses = draw((evidence.counts > 0).float(), uniform_samples)
        else:
            senses = self.rule.choose(evidence, uniform_samples)
        rows = slots * self.max_senses + senses
        update_mask = target_mask & is_split & (evidence.context_sizes[:, 0] > 0)
        if not self.rule.is_two_stage:
            evidence.contexts.add_to_rows(self.sums, rows, update_mask)
        increments = update_mask.double()
        with self._lock:
            self.counts.index_add_(0, rows, increments)
        if self.adds_senses:
            request_mask = update_mask & self.rule.requests_new_sense(evidence, uniform_samples, self.threshold)
            request_slots, context_ids = torch.where(request_mask, slots, len(self.splittable_ids)), context_ids.long()
            with self._lock:
                self.new_sense_contexts[request_slots] = context_ids
        return torch.where(is_split, len(self.word_table) + rows, word_ids)

    def sample_sense_rows(self, word_ids: Tensor, uniform_samples: Tensor) -> Tensor:
        """Return a token-table row [n] for each of `word_ids` [n], sampling senses in proportion to their counts."""
        slots = self.word_slots[word_ids]
        rows = slots * self.max_senses + draw(self.counts[self._get_sense_rows(slots)], uniform_samples)
        return torch.where(self.splittable_mask[word_ids], len(self.word_table) + rows, word_ids)

    def get_pending_request_mask(self) -> Tensor:
        """Return a mask [slots] of the slots with a pending request for a new sense."""
        return (self.new_sense_contexts[:-1] != NO_WORD).any(dim=1)

    def create_requested_senses(
        self, slots: Tensor, contexts_type: type[MeanContextVectors] = MeanContextVectors
    ) -> None:
        """Create one sense for each of `slots` that has a pending request and fewer than `model.senses` senses.

        Its vector is initialized from that of the sense with the nearest centroid.
        """
        with self._lock:
            self._create_senses(slots, contexts_type)

    def _create_senses(self, slots: Tensor, contexts_type: type[MeanContextVectors]) -> None:
        evidence = self._build_evidence(slots, self.new_sense_contexts[slots], contexts_type)
        self.new_sense_contexts.index_fill_(0, slots, NO_WORD)
        sense_counts = (evidence.counts > 0).sum(dim=1)
        create_mask = (evidence.context_sizes[:, 0] > 0) & (sense_counts < self.max_senses)
        new_rows = slots * self.max_senses + sense_counts.clamp(max=self.max_senses - 1)
        nearest_rows = slots * self.max_senses + evidence.match.argmax(dim=1)
        residuals = evidence.contexts.vectors - self.compute_centroids(nearest_rows)
        initial_vectors = self._offset_vectors(self.sense_table[nearest_rows], residuals)
        self.sense_table[new_rows] = torch.where(create_mask[:, None], initial_vectors, self.sense_table[new_rows])
        evidence.contexts.add_to_rows(self.sums, new_rows, create_mask)
        self.counts.index_add_(0, new_rows, create_mask.double())

    def _offset_vectors(self, vectors: Tensor, directions: Tensor) -> Tensor:
        offset_norms = self.rule.init_offset_scale * vectors.norm(dim=-1, keepdim=True)
        return vectors + offset_norms * normalize(directions, dim=-1)

    def _get_sense_rows(self, slots: Tensor) -> Tensor:
        return slots[:, None] * self.max_senses + torch.arange(self.max_senses, device=slots.device)

    def _encode_contexts(self, context_ids: Tensor, contexts_type: type[MeanContextVectors]) -> MeanContextVectors:
        global_table = self._context_table if self.warmup_vectors is None else self.warmup_vectors
        return contexts_type(global_table, context_ids, self.word_weights)

    def _build_evidence(self, slots: Tensor, context_ids: Tensor, contexts_type: type[MeanContextVectors]) -> Evidence:
        rows = self._get_sense_rows(slots)
        contexts, counts = self._encode_contexts(context_ids, contexts_type), self.counts.take(rows).float()
        return Evidence(context_ids, contexts, rows, counts, self.sums, self.sense_table)
