"""Every task type gives the same scores on a GPU as on the CPU."""

import pytest
import torch

import msemb
from msemb.contexts.pretrained import load_transformer
from tests.evaluation.generated import SYNTHETIC_BENCHMARKS, ContextualModel, build_synthetic_model, generate_corpus
from tests.model_names import list_self_contained_model_names
from tests.tiny_transformer import save_tiny_transformer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def assert_devices_agree(model, data_dir):
    settings = {
        "benchmarks": SYNTHETIC_BENCHMARKS,
        "data_dir": data_dir,
        "bootstrap": 100,
        "cosine_range": ["raw", "mirror"],
    }
    cpu_rows = msemb.evaluate(model, device="cpu", **settings)
    torch.cuda.reset_peak_memory_stats()
    gpu_rows = msemb.evaluate(model, device="cuda", **settings)
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    assert cpu_rows
    for cpu_row, gpu_row in zip(cpu_rows, gpu_rows, strict=True):
        assert gpu_row == pytest.approx(cpu_row, abs=0.0005)


@pytest.mark.parametrize(
    "build_model", [build_synthetic_model, lambda: build_synthetic_model(with_global_vectors=False), ContextualModel]
)
def test_evaluate_imported_or_custom_model_on_gpu_matches_cpu(build_model, data_dir):
    assert_devices_agree(build_model(), data_dir)


@pytest.mark.parametrize("name", list_self_contained_model_names())
def test_evaluate_trained_model_on_gpu_matches_cpu(name, data_dir):
    model = msemb.train(
        generate_corpus(), model=name, dim=16, epochs=10, sample=0, threads=1, device="cpu", progress=False
    )
    assert_devices_agree(model, data_dir)


def test_encode_targets_on_gpu_matches_cpu(tmp_path):
    directory = str(save_tiny_transformer(tmp_path, ["the", "bank"]))
    cpu_encodings, gpu_encodings = (
        load_transformer(directory, with_head=True, device=torch.device(name)).encode_targets(
            ["the bank", "the banks of it"], [(4, 8), (4, 9)], top_k=3
        )
        for name in ("cpu", "cuda")
    )
    torch.testing.assert_close(gpu_encodings, cpu_encodings, atol=1e-3, rtol=0)
