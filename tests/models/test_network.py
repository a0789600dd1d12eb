import pytest
import torch

from msemb.checkpoint.checkpoint import restore_network
from msemb.checkpoint.schema import NETWORK_PREFIX, add_prefix
from msemb.checkpoint.validation import InvalidContentError
from msemb.models import Network, make_rule
from msemb.settings import resolve_train_settings

TABLE_KEYS = {"objective.token_table", "objective.neighbour_table"}
SENSE_KEYS = {"unit.sums", "unit.counts", "unit.threshold"}


def create_network(model_name):
    rule = make_rule(resolve_train_settings({"model.name": model_name, "dim": 5}))
    return Network(rule, torch.ones(6, dtype=torch.long), torch.arange(2), torch.device("cpu"))


def create_random_state(model_name):
    return {key: torch.rand_like(tensor) for key, tensor in create_network(model_name).get_state().items()}


@pytest.mark.parametrize(
    ("model_name", "expected_keys"),
    [
        ("skipgram", TABLE_KEYS),
        ("mssg", TABLE_KEYS | SENSE_KEYS),
        ("huang", TABLE_KEYS | SENSE_KEYS | {"unit.stage_one"}),
    ],
)
def test_get_state_has_format_1_keys_for_every_buffer(model_name, expected_keys):
    network = create_network(model_name)
    assert network.get_state().keys() == expected_keys
    assert set(map(id, network.get_state().values())) >= set(map(id, network.buffers()))


def test_load_state_in_any_key_order_copies_in_place():
    network, state = create_network("huang"), create_random_state("huang")
    tensors = network.get_state()
    network.load_state(dict(reversed(state.items())))
    torch.testing.assert_close(tensors, state, atol=0, rtol=0)


def test_restore_network_missing_key_raises():
    state = add_prefix(NETWORK_PREFIX, create_random_state("huang"))
    del state["network.unit.stage_one"]
    with pytest.raises(InvalidContentError, match=r"network\.unit\.stage_one"):
        restore_network(create_network("huang"), state)


def test_restore_network_broadcastable_shape_raises_and_changes_nothing():
    network, state = create_network("mssg"), create_random_state("mssg") | {"unit.counts": torch.ones(1)}
    with pytest.raises(InvalidContentError, match=r"unit\.counts has shape \[1\], expected \[6\]"):
        restore_network(network, add_prefix(NETWORK_PREFIX, state))
    assert not any(tensor.any() for tensor in network.get_state().values())
