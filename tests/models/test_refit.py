import pytest
import torch
from torch.nn.functional import cross_entropy, normalize, one_hot

from msemb.contexts.batch import ContextBatch
from msemb.contexts.encoders.base import ContextSpace
from msemb.models.anchored.refit import LabeledContexts, fit_softmax_classifier, refit_senses
from msemb.models.lexicon import Lexicon, WordSenses
from tests.trained import get_trained_model


def build_lexicon(stored_sense_counts):
    rows = torch.arange(float(sum(stored_sense_counts)))
    vectors, table = torch.ones(len(stored_sense_counts), 2), rows[:, None].repeat(1, 2)
    return Lexicon(vectors, vectors, torch.tensor(stored_sense_counts), table, -table, rows, {"biases": rows})


def build_senses(*values):
    rows = torch.tensor(values)
    return WordSenses(rows[:, None].repeat(1, 2), -rows[:, None].repeat(1, 2), rows, {"biases": rows})


def test_replace_senses_split_and_unsplit_words_splices_every_table():
    lexicon = build_lexicon([2, 0, 3, 2, 0]).replace_sense_names({0: ["a", "b"], 3: [None, "c"]})
    edited = lexicon.replace_senses({4: build_senses(40.0, 41), 0: build_senses(9.0), 1: build_senses(10.0, 11, 12)})
    expected = [10, 11, 12, 2, 3, 4, 5, 6, 40, 41]
    assert edited.stored_sense_counts.tolist() == [0, 3, 3, 2, 2]
    assert edited.sense_vectors[:, 1].tolist() == (-edited.centroids[:, 0]).tolist() == expected
    assert edited.sense_token_counts.tolist() == edited.extras["biases"].tolist() == expected
    assert edited.sense_names == {3: (None, "c")}
    assert lexicon.stored_sense_counts.tolist() == [2, 0, 3, 2, 0]


def test_sense_names_state_dict_round_trip_finds_names_in_any_case():
    lexicon = Lexicon.from_state_dict(build_lexicon([2, 0]).replace_sense_names({0: [None, "Río bank"]}).state_dict())
    assert [lexicon.get_sense_names(word_id) for word_id in (0, 1)] == [(None, "Río bank"), (None,)]
    assert [lexicon.find_sense_id(0, name) for name in ("RI\u0301O_bank", "río", "")] == [1, None, None]
    assert "sense_names" not in lexicon.replace_sense_names({0: [None, None]}).extras


@pytest.mark.parametrize("seed", range(3))
def test_fit_softmax_classifier_random_problem_reaches_zero_gradient(seed):
    generator = torch.Generator().manual_seed(seed)
    contexts = normalize(torch.randn(300, 6, generator=generator), dim=1)
    targets = (3 * contexts[:, :3] + torch.randn(300, 3, generator=generator)).softmax(dim=1)
    initial = torch.randn(3, 7, generator=generator)
    classifier = fit_softmax_classifier(contexts, targets, initial, penalty=0.5).requires_grad_()
    loss = cross_entropy(contexts @ classifier[:, :-1].T + classifier[:, -1], targets, reduction="sum")
    (loss + 0.25 * (classifier - initial).square().sum()).backward()
    assert classifier.grad.abs().max() < 0.01


def test_refit_senses_labeled_contexts_predicts_labels_with_largest_sense_first(small_train_settings):
    model = get_trained_model(small_train_settings, "anchored")
    lexicon, word_id = model.lexicon, 3
    encoder = model.rule.load_encoder(lexicon)
    context_ids = torch.randint(len(model.words), (200, 40), generator=torch.Generator().manual_seed(0))
    projections = encoder.encode(ContextBatch(context_ids))[:, 0]
    labels = (projections > projections.quantile(0.25)).long()
    identity = torch.eye(model.dim)
    word = LabeledContexts(word_id, context_ids, one_hot(labels).float(), 1000)
    edited = refit_senses(lexicon, [word], ContextSpace(encoder, identity, identity))
    word_ids = torch.full((200,), word_id)
    assert edited.compute_sense_shares(word_ids[:1])[0].tolist() == pytest.approx([0.75, 0.25])
    predicted = model.rule.compute_probabilities(edited, word_ids, ContextBatch(context_ids)).argmax(dim=1)
    assert (predicted == 1 - labels).float().mean() > 0.93
