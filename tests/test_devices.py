"""Device selection, with mocked GPUs and PyTorch builds."""

import pytest
import torch

from msemb.devices import resolve_device
from msemb.errors import MsembError


@pytest.fixture
def mock_gpus(monkeypatch):
    def set_gpus(architectures, *capabilities):
        monkeypatch.delenv("LOCAL_RANK", raising=False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", architectures.split)

    return set_gpus


@pytest.mark.parametrize(
    ("architectures", "capability", "expected"),
    [
        ("sm_75 sm_80 compute_120", (6, 1), "cpu"),
        ("sm_75 sm_80", (7, 0), "cpu"),
        ("sm_75 sm_80", (7, 5), "cuda:0"),
        ("sm_80 sm_86 sm_90", (8, 9), "cuda:0"),
        ("sm_80 sm_90", (12, 0), "cpu"),
        ("sm_80 sm_90 compute_90", (12, 0), "cuda:0"),
        ("sm_90a compute_90a", (9, 0), "cuda:0"),
        ("sm_100a compute_100a", (10, 3), "cpu"),
        ("sm_100f", (10, 3), "cuda:0"),
        ("compute_100f", (12, 0), "cpu"),
        ("gfx90a gfx1100", (11, 0), "cuda:0"),
    ],
)
def test_resolve_device_auto_selects_gpu_only_if_torch_has_kernels(architectures, capability, expected, mock_gpus):
    mock_gpus(architectures, capability)
    assert str(resolve_device("auto")) == expected


def test_resolve_device_unsupported_first_gpu_is_skipped_or_rejected(mock_gpus):
    mock_gpus("sm_75 sm_80", (6, 1), (8, 6))
    assert str(resolve_device("auto")) == str(resolve_device("cuda:1")) == "cuda:1"
    with pytest.raises(MsembError, match=r"device=cuda: GPU 0 has compute capability 6\.1, .* only sm_75, sm_80"):
        resolve_device("cuda")


@pytest.mark.parametrize(("last_gpu", "expected"), [((6, 1), ["cpu", "cpu"]), ((8, 0), ["cuda:0", "cuda:1"])])
def test_resolve_device_under_torchrun_all_ranks_get_one_device_type(last_gpu, expected, mock_gpus, monkeypatch):
    mock_gpus("sm_80", (8, 0), last_gpu)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    for rank in range(2):
        monkeypatch.setenv("LOCAL_RANK", str(rank))
        assert str(resolve_device("auto")) == expected[rank]
