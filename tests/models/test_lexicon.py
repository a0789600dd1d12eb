import torch

from msemb.models import InferenceRule, Lexicon, make_rule
from msemb.settings import resolve_train_settings


def make_lexicon(global_vectors):
    sense_vectors, extras = torch.randn(3, 2), {"word_weights": torch.ones(3)}
    return Lexicon(
        torch.randn(3, 2), global_vectors, torch.tensor([0, 1, 2]), sense_vectors, -sense_vectors, torch.ones(3), extras
    )


def test_state_dict_uses_format_1_keys_and_round_trips():
    state = make_lexicon(torch.randn(3, 2)).state_dict()
    expected_keys = "word_vectors global_vectors listed sense_vectors centres counts extras.word_weights"
    assert list(state) == expected_keys.split()
    assert all(tensor is state[key] for key, tensor in Lexicon.from_state_dict(state).state_dict().items())


def test_word_with_one_stored_sense_is_not_polysemous():
    assert make_lexicon(None).is_polysemous.tolist() == [False, False, True]


def test_shared_global_vectors_stay_shared_on_another_device():
    assert Lexicon.from_single_sense_vectors(torch.randn(3, 2)).to(torch.device("meta")).shares_global_vectors
    assert not make_lexicon(torch.randn(3, 2)).shares_global_vectors


def test_only_imported_vectors_require_global_vectors_to_disambiguate():
    assert InferenceRule().can_disambiguate(make_lexicon(torch.randn(3, 2)))
    assert not InferenceRule().can_disambiguate(make_lexicon(None))
    assert make_rule(resolve_train_settings({"model.name": "mssg"})).can_disambiguate(make_lexicon(None))
