"""The contextual model's last stage: a transformer finds the senses of some words, which replace their ridge senses."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from msemb.analysis.ambiguity import rank_ambiguous_words
from msemb.checkpoint import Checkpoint, Stage, schema
from msemb.contexts.batch import ContextBatch, TargetText
from msemb.contexts.encoders.transformer import (
    TargetFeatures,
    TransformerEncoder,
    crop_text,
    load_feature_extractor,
    resolve_revision,
)
from msemb.contexts.pretrained import resolve_model
from msemb.contexts.sampling import sample_positions_by_hash
from msemb.contexts.stream import make_corpus_text_reader
from msemb.contexts.windows import extract_stream_windows
from msemb.devices import move_tensors
from msemb.errors import MsembError
from msemb.models import Lexicon
from msemb.models.anchored.inducer import CLASSIFIER_WEIGHTS_KEY
from msemb.models.anchored.refit import LabeledContexts, refit_senses
from msemb.models.contextual import ContextualRule
from msemb.models.contextual.default_encoder import ENGLISH_ENCODER
from msemb.models.contextual.induction import MIN_CONTEXTS_PER_WORD, induce_word_senses, rank_substitutes
from msemb.models.contextual.state import KEY_PREFIX, WordClassifiers, remove_words
from msemb.settings import TrainSettings
from msemb.training.checkpointer import Checkpointer
from msemb.training.context_space import estimate_context_space
from msemb.training.progress import create_progress_bar
from msemb.training.row_training import SenseRowTrainer
from msemb.training.run import RunContext
from msemb.training.sense_training import MAX_LABELED_COUNT

logger = logging.getLogger(__name__)

CONTEXTS_PER_CACHE_ENTRY = 125
REFERENCE_PASSAGE_COUNT = 32
"""The encoder's statistics come from every second token of this many random passages, one forward pass each."""
_MAX_WORDS_SHOWN = 10
_CLASSIFIER_KEY = f"{schema.LEXICON_PREFIX}extras.{CLASSIFIER_WEIGHTS_KEY}"


def pin_encoder_revision(settings: TrainSettings) -> TrainSettings:
    """Return `settings` with the exact revision of the encoder, which later runs and inference then load."""
    spec = ContextualRule(settings).spec
    return settings.replace(**{"model.encoder_revision": resolve_revision(spec.name, spec.revision)})


def prepare_encoder(settings: TrainSettings, device: torch.device) -> TrainSettings:
    """Load the transformer, so that any error precedes training, and return `settings` with its revision.

    If `model.encoder` is null, only check that the extra is installed and a default encoder is available.
    """
    if settings.pseudowords:
        raise MsembError(
            f"model=contextual can't be combined with pseudowords={settings.pseudowords}: "
            "the transformer reads the original word, which is the answer"
        )
    if settings.model.words is None and settings.model.top_words is None:
        raise MsembError("model=contextual requires model.words or model.top_words")
    if settings.model.encoder is None:
        if settings.model.encoder_revision is not None:
            raise MsembError(f"model.encoder_revision={settings.model.encoder_revision} requires model.encoder")
        resolve_model(ENGLISH_ENCODER)
        return settings
    settings = pin_encoder_revision(settings)
    load_feature_extractor(ContextualRule(settings).spec, device)
    return settings


def select_reusable_senses(source: Checkpoint, settings: TrainSettings) -> dict[str, Tensor]:
    """Return the lexicon tensors of `source` that `init=` keeps for `settings`; none unless its senses are finished."""
    if not (source.stage is Stage.FINISHED and _CLASSIFIER_KEY in source.tensors):
        return {}
    if source.settings.model.random_senses != settings.model.random_senses:
        return {}
    lexicon = source.lexicon
    classifiers = WordClassifiers.from_lexicon(lexicon)
    if classifiers is not None and ContextualRule(source.settings).spec[1:] != ContextualRule(settings).spec[1:]:
        logger.warning(
            "init=%s has other encoder settings. Its transformer words keep their senses, "
            "but use the ridge encoder unless this run selects them too.",
            source.directory,
        )
        lexicon = remove_words(lexicon, classifiers.word_ids)
    return schema.add_prefix(schema.LEXICON_PREFIX, lexicon.state_dict())


def has_finished_senses(saved: Checkpoint) -> bool:
    """Return whether `saved` holds finished ridge senses, from `select_reusable_senses` or a `SenseRefiner`."""
    return saved.stage is Stage.INDUCING_SENSES and _CLASSIFIER_KEY in saved.tensors


class SenseRefiner:
    """A resumed run repeats this stage, and reads the encodings from the cache.

    Args:
        run: The run, whose rule is a `ContextualRule`.
        checkpointer: The run's checkpointer.
        lexicon: The finished ridge senses.
        skipgram_vectors: The first stage's tables, under `schema.SKIPGRAM_VECTOR_KEYS`.
    """

    stage: ClassVar[Stage] = Stage.INDUCING_SENSES

    def __init__(
        self, run: RunContext, checkpointer: Checkpointer, lexicon: Lexicon, skipgram_vectors: Mapping[str, Tensor]
    ) -> None:
        self._run, self._checkpointer, self._lexicon = run, checkpointer, lexicon
        self._skipgram_vectors, self._rule = skipgram_vectors, ContextualRule(run.settings).to(run.device)
        self._extractor = load_feature_extractor(self._rule.spec, run.device)
        run.progress.fitted_batch_count, run.progress.sense_training = 0, None

    def state_dict(self) -> dict[str, Tensor]:
        return dict(self._skipgram_vectors) | schema.add_prefix(schema.LEXICON_PREFIX, self._lexicon.state_dict())

    def refine_senses(self) -> Lexicon:
        """Return the lexicon with the selected words' new senses. Other words' rows are unchanged."""
        run, checkpointer = self._run, self._checkpointer
        with checkpointer.allow_immediate_interrupt(self):
            positions_by_word = self._sample_positions()
            if not positions_by_word:
                return self._lexicon
            encoder, word_id_by_token = self._fit_encoder(), self._map_candidates_to_word_ids()
        labeled_words, classifiers = [], []
        encoded_positions = {key: value[: run.settings.model.contexts] for key, value in positions_by_word.items()}
        total = sum(map(len, encoded_positions.values()))
        with create_progress_bar(run, "Encoding contexts", total=total, initial=0, unit="contexts") as progress_bar:
            for word_id, positions in encoded_positions.items():
                parts = []
                for start in range(0, len(positions), CONTEXTS_PER_CACHE_ENTRY):
                    with checkpointer.allow_immediate_interrupt(self):
                        texts = self._read_texts(positions[start : start + CONTEXTS_PER_CACHE_ENTRY])
                        parts.append(self._extractor.extract_cached_features(texts))
                    progress_bar.update(len(texts))
                    checkpointer.save_or_stop_if_requested(self)
                features = TargetFeatures.concatenate(parts)
                rows = features.states.any(dim=1).nonzero()[:, 0]
                if len(rows) < MIN_CONTEXTS_PER_WORD:
                    self._warn_about_rare_words([word_id])
                    continue
                features, rng = features.select_rows(rows), np.random.default_rng([run.settings.seed, word_id])
                senses = induce_word_senses(encoder.encode_features(features), run.settings.model, rng)
                substitute_ids = rank_substitutes(features, senses.memberships, word_id_by_token)
                classifiers.append(senses.build_classifier(word_id, substitute_ids))
                context_ids, count = (
                    self._extract_windows(positions[rows.numpy()]),
                    float(run.data.word_counts[word_id]),
                )
                labeled_words.append(LabeledContexts(word_id, context_ids, senses.memberships, count))
        if not labeled_words:
            return self._lexicon
        with checkpointer.allow_immediate_interrupt(self):
            return self._store_classifiers(self._refit_senses(labeled_words, positions_by_word), encoder, classifiers)

    def _sample_positions(self) -> dict[int, np.ndarray]:
        """Select the words, and return a sample of positions, in random order, for each that is frequent enough."""
        data, settings = self._run.data, self._run.settings.model
        if settings.words is not None:
            word_ids = data.splittable_ids.tolist()
        else:
            ranked_ids = rank_ambiguous_words(self._lexicon, data.word_counts.to(self._lexicon.device), data.words)[0]
            word_ids = ranked_ids[: settings.top_words].tolist()
            if len(word_ids) < (settings.top_words or 0):
                logger.warning(
                    "model.top_words=%d: the ridge encoder split only %d words; name others with model.words=FILE",
                    settings.top_words,
                    len(word_ids),
                )
        counts = data.word_counts.numpy()
        self._warn_about_rare_words([word_id for word_id in word_ids if counts[word_id] < MIN_CONTEXTS_PER_WORD])
        word_ids = [word_id for word_id in word_ids if counts[word_id] >= MIN_CONTEXTS_PER_WORD]
        max_count = max(settings.contexts, MAX_LABELED_COUNT)
        samples = sample_positions_by_hash(data.token_ids, counts, word_ids, max_count) if word_ids else []
        return dict(zip(word_ids, samples, strict=True))

    def _warn_about_rare_words(self, word_ids: list[int]) -> None:
        if word_ids:
            logger.warning(
                "model=contextual skipped words that have fewer than %d distinct contexts: %s%s",
                MIN_CONTEXTS_PER_WORD,
                ", ".join(self._run.data.words[word_id] for word_id in word_ids[:_MAX_WORDS_SHOWN]),
                ", ..." * (len(word_ids) > _MAX_WORDS_SHOWN),
            )

    def _read_texts(self, positions: np.ndarray) -> list[TargetText]:
        read_texts = make_corpus_text_reader(self._run.data.corpus, positions, TransformerEncoder.width)
        return [crop_text(text, TransformerEncoder.width) for text in read_texts(range(len(positions)))]

    def _fit_encoder(self) -> TransformerEncoder:
        if WordClassifiers.from_lexicon(self._lexicon) is not None:  # Those classifiers require their statistics.
            return self._rule.load_transformer_encoder(self._lexicon)
        corpus, rng = self._run.data.corpus, np.random.default_rng(self._run.settings.seed)
        positions = rng.integers(len(corpus.ids), size=4 * REFERENCE_PASSAGE_COUNT)
        targets = []
        for text, _, _ in self._read_texts(positions[corpus.ids[positions] >= 0][:REFERENCE_PASSAGE_COUNT]):
            offsets = np.cumsum(list(map(len, corpus.tokenizer.split(text)))).tolist()
            targets += [TargetText(text, start, end) for start, end in zip(offsets[::4], offsets[1::4], strict=False)]
        return TransformerEncoder.fit(self._extractor, self._extractor.extract_cached_features(targets))

    def _map_candidates_to_word_ids(self) -> dict[int, int]:
        data, candidates = self._run.data, self._extractor.candidate_words
        word_to_id = dict(zip(data.words, range(len(data.words)), strict=True))
        words = data.corpus.tokenizer.normalize_all(list(candidates.values()))
        return {token: word_to_id[word] for token, word in zip(candidates, words, strict=True) if word in word_to_id}

    def _extract_windows(self, positions: np.ndarray) -> Tensor:
        data = self._run.data
        return torch.from_numpy(extract_stream_windows(data.token_ids, positions, len(data.words), self._rule.width)[0])

    def _refit_senses(self, words: list[LabeledContexts], positions_by_word: Mapping[int, np.ndarray]) -> Lexicon:
        """Fit the ridge classifiers to the transformer's labels, let them label more tokens, and train the vectors."""
        settings, data, cpu = self._run.settings, self._run.data, torch.device("cpu")
        lexicon = self._lexicon.to(cpu)
        space = estimate_context_space(data.corpus, self._rule.load_encoder(lexicon), lexicon.word_vectors)
        lexicon = refit_senses(lexicon, words, space)
        if not settings.model.sense_epochs:
            return lexicon.to(self._run.device)
        extended_words = []
        for word in words:
            memberships, context_ids = word.memberships, word.context_ids
            if len(positions := positions_by_word[word.word_id][settings.model.contexts :]):
                contexts = ContextBatch(self._extract_windows(positions))
                word_ids = torch.full((len(contexts),), word.word_id)
                senses = self._rule.compute_probabilities(lexicon, word_ids, contexts).argmax(dim=1)
                memberships = torch.cat([memberships, one_hot(senses, memberships.shape[1])])
                context_ids = torch.cat([context_ids, contexts.word_ids])
            # The trainer orders senses by their column sums, which must decrease strictly in the classifiers' order.
            memberships = memberships / memberships.sum(dim=0) * torch.arange(memberships.shape[1], 0, -1)
            extended_words.append(word._replace(context_ids=context_ids, memberships=memberships))
        vectors = move_tensors(dict(self._skipgram_vectors), cpu)
        trainer = SenseRowTrainer(settings, data.words, data.word_counts, vectors)
        return trainer.train_sense_vectors(lexicon, extended_words).to(self._run.device)

    @staticmethod
    def _store_classifiers(lexicon: Lexicon, encoder: TransformerEncoder, parts: list[WordClassifiers]) -> Lexicon:
        new_ids = torch.cat([part.word_ids for part in parts])
        if (kept := WordClassifiers.from_lexicon(remove_words(lexicon, new_ids))) is not None:
            parts = [*parts, WordClassifiers(*(tensor.cpu() for tensor in kept))]
        state = {KEY_PREFIX + key: tensor.to(lexicon.device) for key, tensor in encoder.state_dict().items()}
        return WordClassifiers.concatenate(parts).store_in(replace(lexicon, extras=lexicon.extras | state))
