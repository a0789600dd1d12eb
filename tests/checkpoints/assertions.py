import torch

from msemb.checkpoint import load_checkpoint


def assert_intact(directory, expected):
    """Assert that `directory` loads, with the words and tensors of the checkpoint `expected`."""
    loaded = load_checkpoint(directory)
    assert loaded.words == expected.words
    for key, tensor in expected.tensors.items():
        assert torch.equal(loaded.tensors[key], tensor), key
