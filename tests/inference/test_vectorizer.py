import pickle

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, get_tags

import msemb
from tests.texts import generate_topic_lines


def test_sense_vectorizer_in_pipeline_cross_validates(model):
    texts = generate_topic_lines(80, seed=3)
    labels = [text.replace("bank", "").split()[0][1:] for text in texts]
    for source in model, model.name:
        pipeline = make_pipeline(msemb.SenseVectorizer(source), LogisticRegression())
        assert cross_val_score(pipeline, texts, labels, cv=2).min() > 0.9
    vectorizer = msemb.SenseVectorizer(model, senses=False)
    assert np.array_equal(vectorizer.fit_transform(texts), model.embed(texts, senses=False))
    assert len(vectorizer.get_feature_names_out()) == model.dim


def test_sense_vectorizer_single_column_is_read_as_texts(model):
    texts = generate_topic_lines(4)
    table = np.array([texts, texts[::-1]], object).T
    transformer = make_column_transformer((msemb.SenseVectorizer(model), [0]))
    assert np.array_equal(transformer.fit_transform(table), model.embed(texts))
    with pytest.raises(msemb.MsembError, match="found 2 columns"):
        msemb.SenseVectorizer(model).fit_transform(table)


@pytest.mark.parametrize(
    "check_name",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_transformers_unfitted",
    ],
)
def test_sense_vectorizer_passes_estimator_checks_without_numeric_input(model, check_name):
    vectorizer = msemb.SenseVectorizer(model.name)
    assert get_tags(vectorizer).input_tags.string and not get_tags(vectorizer).input_tags.two_d_array
    getattr(estimator_checks, check_name)("SenseVectorizer", vectorizer)


def test_sense_vectorizer_given_path_pickles_only_the_path(model):
    vectorizer = msemb.SenseVectorizer(model.name).fit([])
    content = pickle.dumps(vectorizer)
    assert len(content) < 500 + len(model.name)
    assert np.array_equal(pickle.loads(content).transform(["ariver bank"]), vectorizer.transform(["ariver bank"]))


def test_sense_vectorizer_unpickled_after_model_changed_raises(tmp_path):
    (tmp_path / "vectors.txt").write_text("1 2\nbank 1 0\n")
    content = pickle.dumps(msemb.SenseVectorizer(tmp_path / "vectors.txt").fit([]))
    (tmp_path / "vectors.txt").write_text("1 2\nbank 0 1\n")
    with pytest.raises(msemb.MsembError, match=r"not the model that .* was fitted with"):
        pickle.loads(content).transform(["bank"])


def test_sense_vectorizer_unpickled_after_senses_relabeled_raises(model, tmp_path):
    model.save(tmp_path / "model")
    content = pickle.dumps(msemb.SenseVectorizer(tmp_path / "model").fit([]))
    relabeled = msemb.load(model.name)
    relabeled.checkpoint.tensors["lexicon.counts"] = relabeled.lexicon.sense_token_counts + 1
    relabeled.save(tmp_path / "model", overwrite=True)
    with pytest.raises(msemb.MsembError, match=r"not the model that .* was fitted with"):
        pickle.loads(content).transform(["bank"])


def test_sense_vectorizer_infer_embeds_unknown_words(model):
    assert not msemb.SenseVectorizer(model).fit_transform(["xxriver"]).any()
    assert msemb.SenseVectorizer(model, infer=True).fit_transform(["xxriver"]).any()
