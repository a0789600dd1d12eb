from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

import msemb
from msemb.clustering.agglomerative import Clusters
from msemb.contexts.batch import ContextBatch, TargetText
from msemb.contexts.encoders import ContextSpace
from msemb.corpus import Tokenizer, read_corpus
from msemb.models import Lexicon, make_rule
from msemb.models.anchored import AnchoredRule
from msemb.models.anchored.calibration import fit_inverse_temperature
from msemb.models.anchored.classifier import SENSE_PRIOR_WEIGHT, compute_sense_scores
from msemb.models.anchored.inducer import MAX_CONTEXTS_PER_WORD, MAX_TOTAL_CONTEXTS, compute_sample_sizes
from msemb.models.anchored.sense_vectors import estimate_sense_vectors
from msemb.models.base import SenseInductionInputs
from msemb.settings import resolve_train_settings
from tests.texts import TOPICS, generate_topic_corpus

SETTINGS = {"model.name": "anchored", "dim": 24, "sample": 0, "threads": 1, "device": "cpu", "progress": False}
RIVER_CONTEXT, MONEY_CONTEXT = ([f"{topic}{index}" for index in range(5)] for topic in TOPICS[:2])


def generate_lines(topics=TOPICS):
    """`bank` occurs in the first two topics, at a ratio of 3 to 1. So does `rare`, but too seldom to be split."""
    lines = generate_topic_corpus(3000, topics=topics, uniform=True, bank_probabilities=(1, 1 / 3))
    return [line.words for line in lines] + [["river1", "rare", "river2"], ["money1", "rare", "money2"]] * 10


@pytest.fixture(scope="module")
def model():
    return msemb.train(generate_lines(), **SETTINGS)


@pytest.fixture(scope="module")
def inputs(model):
    token_ids = np.array(
        [word_id for line in generate_lines() for word_id in [*map(model.word_to_id.get, line), -1]], np.int32
    )
    loaders = (partial(model.checkpoint.tensors.get, key) for key in ("vectors.input", "vectors.output"))
    return SenseInductionInputs(token_ids, model.words, model.word_counts, *loaders, torch.arange(len(model.words)))


def make_anchored_rule(**model_settings):
    return make_rule(
        resolve_train_settings(SETTINGS | {f"model.{key}": value for key, value in model_settings.items()})
    )


def run_inducer(inducer) -> Lexicon:
    return inducer.build_lexicon([batch for group in inducer.batch_groups for batch in inducer.fit_batches(group)])


def induce_senses(inputs, **model_settings) -> Lexicon:
    return run_inducer(make_anchored_rule(**model_settings).create_inducer(inputs))


def disambiguate_bank(model, right_contexts, width=20, device="cpu"):
    device = torch.device(device)
    contexts = ContextBatch.from_sides(
        [([], [model.word_to_id[word] for word in words]) for words in right_contexts], width
    )
    word_ids = torch.full((len(contexts),), model.word_to_id["bank"], device=device)
    return model.rule.compute_probabilities(model.lexicon.to(device), word_ids, contexts.to(device))


@pytest.mark.parametrize("topics", [TOPICS[:2], TOPICS])
def test_training_splits_only_the_polysemous_word(topics):
    model = msemb.train(generate_lines(topics), **SETTINGS)
    stored_sense_counts = zip(model.words, model.lexicon.stored_sense_counts.tolist(), strict=True)
    assert {word: count for word, count in stored_sense_counts if count} == {"bank": 2}
    assert model.lexicon.compute_sense_shares(torch.tensor([model.word_to_id["bank"]]))[0, 0] == pytest.approx(
        0.75, abs=0.04
    )


@pytest.mark.parametrize("width", [1, 5, 20, 50])
def test_probabilities_select_the_correct_sense_at_any_width(model, width):
    assert disambiguate_bank(model, [RIVER_CONTEXT, MONEY_CONTEXT], width).diagonal().min() > 0.9


def test_probabilities_for_empty_context_equal_sense_shares(model):
    assert torch.equal(
        disambiguate_bank(model, [[]]), model.lexicon.compute_sense_shares(torch.tensor([model.word_to_id["bank"]]))
    )


def test_sense_vectors_are_offset_toward_their_topics(model):
    lexicon: Lexicon = model.lexicon
    bank_id = model.word_to_id["bank"]
    topic_vectors = lexicon.global_vectors[[model.word_to_id["river0"], model.word_to_id["money0"]]]
    cosines = lexicon.get_all_sense_vectors(torch.tensor([bank_id]))[0][0] @ topic_vectors.T
    assert (cosines.diagonal() > topic_vectors @ lexicon.global_vectors[bank_id]).all()
    assert cosines.argmax(dim=0).tolist() == [0, 1]


def test_examined_mask_excludes_rare_word(model):
    assert [model.words[word_id] for word_id in (~model.lexicon.examined_mask).nonzero()[:, 0]] == ["rare"]


def test_inducer_uses_stored_keys(model, inputs):
    inducer = make_anchored_rule().create_inducer(inputs)
    assert list(model.lexicon.extras) == ["wide", "near", "scorers", "biases", "examined", "threshold"]
    assert list(inducer.fit_batches(range(1))[0]) == ["sharpness", "threshold", "version"]
    assert list(inducer.fit_batches(range(1, 2))[0]) == [
        "listed",
        "sense_vectors",
        "centres",
        "scorers",
        "biases",
        "counts",
    ]


def test_inducer_does_not_resume_batches_of_another_version(inputs):
    inducer = make_anchored_rule().create_inducer(inputs)
    [calibration] = inducer.fit_batches(range(1))
    assert inducer.can_resume([calibration])
    assert not inducer.can_resume([calibration | {"version": calibration["version"] + 1}])
    assert not inducer.can_resume([{"sharpness": calibration["sharpness"], "threshold": calibration["threshold"]}])


def test_sense_scores_are_cosines_plus_weighted_log_shares():
    clusters = Clusters(torch.tensor([[[0.3, 0.4], [0.0, 0.1], [0.0, 0.0]]]), torch.tensor([[90.0, 10, 0]]))
    scores = compute_sense_scores(clusters, torch.tensor([[[0.0, 1.0]]]))[0, :, 0]
    expected = [0.8 + SENSE_PRIOR_WEIGHT * np.log(0.9), 1 + SENSE_PRIOR_WEIGHT * np.log(0.1), -np.inf]
    assert scores.tolist() == pytest.approx(expected)


def test_estimate_moves_rare_distinct_sense_further_than_frequent_similar_one():
    centroids = torch.tensor([[[0.5, 0, 0], [0.35, 0.35, 0], [0, 0, 0.5]]])
    clusters = Clusters(centroids, torch.tensor([[3000.0, 1000, 20]]))
    vectors = estimate_sense_vectors(torch.tensor([[1.0, 0, 0]]), clusters, torch.eye(3))[0]
    assert vectors[1, 0] > 0.95
    assert vectors[2, 0] < 0.85


def test_higher_threshold_gives_more_senses(inputs):
    totals = [int(induce_senses(inputs, threshold=threshold).sense_counts.sum()) for threshold in (-1, None, 1)]
    assert len(inputs.words) == totals[0] < totals[1] < totals[2]


@pytest.mark.parametrize(("max_senses", "expected_count"), [(1, 1), (3, 3), (12, 4)])
def test_word_with_four_meanings_gets_at_most_the_maximum_number_of_senses(max_senses, expected_count):
    lines = [line.words for line in generate_topic_corpus(1500, uniform=True, bank_probabilities=(1, 1, 1, 1))]
    model = msemb.train(lines, **SETTINGS, senses=max_senses)
    assert model.lexicon.sense_counts[model.word_to_id["bank"]] == model.lexicon.sense_counts.max() == expected_count


@pytest.mark.parametrize("words", [[], ["river3"], ["rare"]])
def test_inducer_does_not_split_words_outside_splittable_ids(inputs, words):
    splittable_ids = torch.tensor([inputs.words.index(word) for word in words], dtype=torch.long)
    lexicon = induce_senses(replace(inputs, splittable_ids=splittable_ids))
    assert not lexicon.stored_sense_counts.any()
    assert lexicon.sense_vectors.shape == (0, SETTINGS["dim"])


def test_random_senses_keep_sense_sizes_but_have_similar_centroids(model, inputs):
    inputs = replace(inputs, splittable_ids=torch.tensor([model.word_to_id["bank"]]))
    induced, control = induce_senses(inputs), induce_senses(inputs, random_senses=True)
    assert torch.equal(induced.stored_sense_counts, control.stored_sense_counts)
    assert torch.equal(induced.sense_token_counts, control.sense_token_counts)
    assert torch.cosine_similarity(*induced.centroids, dim=0) < 0.45
    assert torch.cosine_similarity(*control.centroids, dim=0) > 0.95


def test_batches_fitted_in_reverse_by_separate_inducers_give_identical_lexicon(inputs):
    original_vectors, expected = inputs.load_input_vectors().clone(), induce_senses(inputs).state_dict()
    rule = make_anchored_rule()
    batch_count = rule.create_inducer(inputs).batch_groups[-1].stop
    assert batch_count > 2
    fitted_batches = [
        rule.create_inducer(inputs).fit_batches(range(index, index + 1))[0] for index in reversed(range(batch_count))
    ]
    actual = rule.create_inducer(inputs).build_lexicon(fitted_batches[::-1]).state_dict()
    assert all(torch.equal(expected[key], actual[key]) for key in expected)
    assert torch.equal(original_vectors, inputs.load_input_vectors())


@pytest.mark.parametrize(("dim", "repeat_count"), [(1, 100), (8, 1), (400, 100)])
def test_training_on_tiny_vocabulary_gives_finite_tensors(dim, repeat_count):
    model = msemb.train([["a", "b", "c"], ["d"]] * repeat_count, **SETTINGS | {"dim": dim, "min_count": 1})
    assert all(tensor.isfinite().all() for tensor in model.lexicon.state_dict().values())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_induction_and_inference_on_gpu_match_cpu(model, inputs):
    gpu_inputs = replace(
        inputs,
        load_input_vectors=inputs.load_input_vectors().cuda,
        load_output_vectors=inputs.load_output_vectors().cuda,
    )
    lexicon = induce_senses(gpu_inputs).to(torch.device("cpu"))
    torch.testing.assert_close(lexicon.sense_vectors, induce_senses(inputs).sense_vectors, atol=1e-2, rtol=0)
    assert torch.equal(
        induce_senses(gpu_inputs, random_senses=True).stored_sense_counts.cpu(), lexicon.stored_sense_counts
    )
    contexts = [RIVER_CONTEXT, MONEY_CONTEXT, []]
    torch.testing.assert_close(
        disambiguate_bank(model, contexts, device="cuda").cpu(), disambiguate_bank(model, contexts)
    )


@dataclass
class CapitalizationEncoder:
    """Encodes whether the target is capitalized, which lowercased word ids do not show."""

    width = 2
    table: torch.Tensor

    @classmethod
    def fit(cls, stream, vectors, counts, rng):
        return ContextSpace(cls(torch.eye(2)), torch.eye(vectors.shape[1], 2), torch.eye(2, vectors.shape[1]))

    def encode(self, batch):
        targets = [text[start:end] for text, start, end in batch.read_texts()]
        return self.table[[int(target.istitle()) for target in targets]] * batch.has_context[:, None]

    def state_dict(self):
        return {"capitalization": self.table}

    @classmethod
    def from_state_dict(cls, state):
        return cls(state["capitalization"])


class CapitalizationRule(AnchoredRule):
    encoder_type = CapitalizationEncoder


def test_text_encoder_induces_and_selects_senses_from_raw_text():
    corpus = read_corpus(["the apple fell", "the apple fell", "the apple fell", "the Apple fell"] * 50, Tokenizer())
    words, counts = corpus.vocabulary(1)
    inputs = SenseInductionInputs(
        corpus.ids, words, torch.tensor(counts), torch.eye(3).clone, torch.eye(3).clone, torch.arange(3), corpus
    )
    rule = CapitalizationRule(resolve_train_settings(SETTINGS))
    lexicon = Lexicon.from_state_dict(run_inducer(rule.create_inducer(inputs)).state_dict())
    assert dict(zip(words, lexicon.sense_counts.tolist(), strict=True)) == {"the": 1, "apple": 2, "fell": 1}
    assert lexicon.sense_token_counts.tolist() == [150, 50]

    texts = [TargetText("the Apple", 4, 9), TargetText("the apple", 4, 9)]
    sides = [([words.index("the")], [])] * 2
    contexts = ContextBatch.from_sides(sides, rule.width, lambda rows: [texts[row] for row in rows])
    probabilities = rule.compute_probabilities(lexicon, torch.full((2,), words.index("apple")), contexts)
    assert probabilities.argmax(dim=1).tolist() == [1, 0]


def test_calibration_lowers_inverse_temperature_for_noisy_labels():
    torch.manual_seed(0)
    target_directions = normalize(torch.randn(20, 2, 16), dim=2)

    def fit_with_noise(swapped_count):
        contexts = normalize(target_directions[:, :, None] + 0.2 * torch.randn(20, 2, 200, 16), dim=3)
        contexts[:, :, :swapped_count] = contexts[:, :, :swapped_count].flip(1)
        return fit_inverse_temperature(contexts, target_directions, threshold=0.45, max_senses=8)

    assert fit_with_noise(swapped_count=20) < fit_with_noise(swapped_count=0) / 2


@pytest.mark.parametrize("corpus_scale", [1, 100])
def test_total_sample_size_is_bounded_for_any_corpus_size(corpus_scale):
    sample_sizes = compute_sample_sizes(5_000_000 // np.arange(1, 500_000) * corpus_scale)
    assert 0.9 * MAX_TOTAL_CONTEXTS < sample_sizes.sum() <= MAX_TOTAL_CONTEXTS
    assert sample_sizes[0] == MAX_CONTEXTS_PER_WORD


def test_batches_fitted_as_one_group_keep_their_own_rows(inputs):
    inducer = make_anchored_rule().create_inducer(inputs)
    indices = range(1, inducer.batch_groups[-1].stop)
    separate_batches = [inducer.fit_batches(range(index, index + 1))[0] for index in indices]
    for actual, expected in zip(inducer.fit_batches(indices), separate_batches, strict=True):
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
