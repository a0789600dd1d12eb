import pytest

from msemb.evaluation import run_evaluation
from msemb.settings.evaluate import resolve_evaluate_settings
from tests.evaluation.generated import build_synthetic_model, write_benchmark_files


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    return write_benchmark_files(tmp_path_factory.mktemp("benchmarks"))


@pytest.fixture(scope="session")
def model():
    return build_synthetic_model()


@pytest.fixture
def evaluate_models(data_dir):
    """Return a function that evaluates models on the synthetic benchmarks, by default on SCWS."""
    defaults = {"benchmarks": ["scws"], "data_dir": data_dir, "bootstrap": 200}
    return lambda models, **settings: run_evaluation(models, resolve_evaluate_settings(defaults | settings))
