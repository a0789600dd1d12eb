import pytest

from msemb.embeddings import measures


def test_measures_builtin_names_are_stable():
    assert list(measures.MEASURES) == [
        *("global_sim", "avg_sim", "max_sim", "avg_sim_c", "local_sim", "local_sim2"),
        *("fake_sim", "random_sim", "context_sim"),
    ]


@pytest.mark.parametrize(("name", "expected_key"), [(None, "negated_sim"), ("explicit_sim", "explicit_sim")])
def test_measure_registers_function_that_calls_another_measure(model, monkeypatch, name, expected_key):
    monkeypatch.setitem(measures.MEASURES, expected_key, None)

    @measures.measure(name)
    def negated_sim(pairs):
        return -measures.avg_sim(pairs)

    assert measures.MEASURES[expected_key].function is negated_sim
    assert model.similarity("bank", "ariver", expected_key) == -model.similarity("bank", "ariver", "avg_sim")
