"""Tensor placement with device=cuda. These tests use a fake CUDA device, so they need no GPU."""

import pytest
import torch

import msemb
from tests.evaluation.generated import (
    SYNTHETIC_BENCHMARKS,
    ContextualModel,
    build_synthetic_model,
    generate_corpus,
    write_benchmark_files,
)
from tests.fake_cuda import enable_fake_cuda
from tests.interrupts import send_signal_when
from tests.model_names import list_self_contained_model_names


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return write_benchmark_files(tmp_path_factory.mktemp("benchmarks"))


@pytest.fixture
def fake_cuda(monkeypatch):
    with enable_fake_cuda(monkeypatch) as mode:
        yield mode


@pytest.mark.parametrize(
    "invalid_operation",
    [
        lambda on_cpu, on_gpu: on_cpu + on_gpu,
        lambda on_cpu, on_gpu: on_cpu[on_gpu],
        lambda on_cpu, on_gpu: torch.cat([on_cpu, on_gpu]),
        lambda on_cpu, on_gpu: on_gpu[:1].numpy(),
        lambda on_cpu, on_gpu: on_gpu.float().uniform_(generator=torch.Generator()),
    ],
)
def test_fake_cuda_with_mixed_devices_raises(invalid_operation, fake_cuda):
    with pytest.raises((RuntimeError, TypeError), match=r"device|GPU"):
        invalid_operation(torch.arange(3), torch.arange(3, device="cuda"))


@pytest.mark.parametrize("overrides", [{}, {"random_senses": True, "pseudowords": 2}], ids=["plain", "controls"])
@pytest.mark.parametrize("name", list_self_contained_model_names())
def test_train_on_cuda_after_interrupt_resumes(name, overrides, small_train_settings, tmp_path, fake_cuda, monkeypatch):
    # The fake device is slow, so use a few large batches, which need a low learning rate.
    settings = small_train_settings | {"device": "cuda", "batch": 4096, "lr": 0.01, "out": tmp_path} | overrides
    if name in ("skipgram", "cbow"):
        settings.pop("random_senses", None)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        send_signal_when(patch, is_in_last_stage)
        msemb.train(model=name, **settings)
    model = msemb.train(model=name, **settings, resume=True)
    assert fake_cuda.operation_count > 100 and model.summary["finished"]
    assert model.disambiguate("bank", "ariver bank briver").sum() == pytest.approx(1)


def is_in_last_stage(settings, progress):
    return progress.fitted_batch_count > 0 if settings.model.name == "anchored" else len(progress.epoch_losses) >= 2


def assert_devices_agree(model, data_dir, fake_cuda):
    settings = {
        "benchmarks": SYNTHETIC_BENCHMARKS,
        "data_dir": data_dir,
        "bootstrap": 100,
        "cosine_range": ["raw", "mirror"],
    }
    cpu_rows = msemb.evaluate(model, device="cpu", **settings)
    assert fake_cuda.operation_count == 0
    assert list(msemb.evaluate(model, device="cuda", **settings)) == list(cpu_rows)
    assert fake_cuda.operation_count > 100


@pytest.mark.parametrize(
    "build_model", [build_synthetic_model, lambda: build_synthetic_model(with_global_vectors=False), ContextualModel]
)
def test_evaluate_imported_or_custom_model_on_cuda_matches_cpu(build_model, data_dir, fake_cuda):
    assert_devices_agree(build_model(), data_dir, fake_cuda)


@pytest.mark.parametrize("name", ["anchored", "mssg", "huang", "crp", "skipgram"])
def test_evaluate_trained_model_on_cuda_matches_cpu(name, data_dir, fake_cuda):
    model = msemb.train(
        generate_corpus(), model=name, dim=16, epochs=10, sample=0, threads=1, device="cpu", progress=False
    )
    assert_devices_agree(model, data_dir, fake_cuda)
