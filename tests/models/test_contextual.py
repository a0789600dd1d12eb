import json
import logging
import pickle
import random
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

import msemb
from msemb.contexts import encoding_cache
from msemb.contexts.batch import TargetText
from msemb.contexts.encoders.transformer import (
    FeatureExtractor,
    TargetFeatures,
    TransformerEncoder,
    crop_text,
    load_feature_extractor,
)
from msemb.errors import MsembError
from msemb.models.contextual import default_encoder, rule, state
from msemb.models.contextual.induction import induce_word_senses, rank_substitutes
from msemb.settings import resolve_train_settings
from msemb.tagging.assignment import assign_senses
from msemb.training import sense_refinement
from msemb.training.signals import Interrupted
from tests.texts import TOPICS
from tests.tiny_transformer import save_tiny_transformer

RUNTIME_SETTINGS = {"threads": 1, "device": "cpu", "progress": False}
SETTINGS = RUNTIME_SETTINGS | {"dim": 24, "sample": 0}
TOPIC_WORDS = {topic: [f"{letter}{topic}" for letter in "abcdef"] for topic in TOPICS}
RIVER, MONEY = (" ".join([*TOPIC_WORDS[topic], "bank", *TOPIC_WORDS[topic]]) for topic in TOPICS[:2])


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Has the encoder, a word list, and an anchored checkpoint. `bank` and `pitch` have two topics each."""
    directory, rng, lines = tmp_path_factory.mktemp("contextual"), random.Random(0), []
    for topic, target, count in zip(TOPICS, ("bank", "bank", "pitch", "pitch"), (300, 150, 300, 150), strict=True):
        for _ in range(count):
            words = rng.choices(TOPIC_WORDS[topic], k=12)
            lines.append(" ".join([*words[:6], target, *words[6:]]))
    lines += [f"{word} rare {word}" for word in TOPIC_WORDS["river"]]
    (directory / "corpus.txt").write_text("\n".join(rng.sample(lines, len(lines))), encoding="utf-8")
    (directory / "words.txt").write_text("bank\n", encoding="utf-8")
    save_tiny_transformer(directory / "encoder", {word: None for line in lines for word in line.split()}, dim=32)
    msemb.train(directory / "corpus.txt", out=directory / "anchored", **SETTINGS)
    return directory


def upgrade_checkpoint(directory, **overrides):
    settings = {"init": directory / "anchored", "words": directory / "words.txt", "encoder": directory / "encoder"}
    settings |= {"senses": 2, "threshold": 1.0, "contexts": 250}
    return msemb.train(model="contextual", **settings | RUNTIME_SETTINGS | overrides)


@pytest.fixture(scope="module")
def model(directory):
    upgrade_checkpoint(directory, out=directory / "contextual")
    return msemb.load(directory / "contextual")


@pytest.fixture
def encoded_texts(monkeypatch):
    """The texts that the transformer encodes during the test."""
    texts, extract_features = [], FeatureExtractor.extract_features

    def record_texts(self, batch, *args):
        texts.extend(batch)
        return extract_features(self, batch, *args)

    monkeypatch.setattr(FeatureExtractor, "extract_features", record_texts)
    return texts


def assert_same_lexicon(first, second):
    torch.testing.assert_close(first.lexicon.state_dict(), second.lexicon.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("name", ["transformer", "ridge"])
def test_disambiguate_with_either_encoder_gives_the_same_senses_largest_first(model, name, encoded_texts):
    model = model.with_context_encoder(name)
    assert [model.disambiguate("bank", text).argmax() for text in (RIVER, MONEY)] == [0, 1]
    assert [text for text, _, _ in encoded_texts] == ([RIVER, MONEY] if name == "transformer" else [])


def test_sense_vectors_are_nearest_to_their_own_topic(model):
    cosines = np.array(
        [[model.vector("bank", s) @ model.vector(word) for word in ("ariver", "amoney")] for s in (0, 1)]
    )
    assert cosines.argmax(axis=0).tolist() == [0, 1]


def test_init_leaves_other_words_bitwise_unchanged(model, directory, encoded_texts):
    source, context = msemb.load(directory / "anchored"), "amusic bmusic pitch cmusic"
    assert torch.equal(model.lexicon.word_vectors, source.lexicon.word_vectors)
    assert all(np.array_equal(model.vector("pitch", sense), source.vector("pitch", sense)) for sense in (0, 1))
    assert np.array_equal(model.disambiguate("pitch", context), source.disambiguate("pitch", context))
    assert not encoded_texts


def test_train_from_scratch_equals_anchored_then_init(model, directory):
    settings = {"words": directory / "words.txt", "encoder": directory / "encoder", "threshold": 1.0}
    scratch = msemb.train(directory / "corpus.txt", "contextual", contexts=250, **settings, **SETTINGS)
    assert_same_lexicon(scratch, upgrade_checkpoint(directory, senses=8))


def test_init_from_contextual_keeps_earlier_transformer_words(model, directory, tmp_path):
    (tmp_path / "words.txt").write_text("pitch", encoding="utf-8")
    extended = upgrade_checkpoint(directory, init=directory / "contextual", words=tmp_path / "words.txt", senses=3)
    assert len(state.WordClassifiers.from_lexicon(extended.lexicon).word_ids) == 2
    np.testing.assert_allclose(extended.disambiguate("bank", RIVER), model.disambiguate("bank", RIVER), atol=1e-6)


def test_init_with_another_layer_drops_incompatible_classifiers(model, directory, tmp_path):
    (tmp_path / "words.txt").write_text("pitch", encoding="utf-8")
    overrides = {"init": directory / "contextual", "words": tmp_path / "words.txt", "encoder_layer": 2}
    changed = upgrade_checkpoint(directory, **overrides, substitutes=False)
    assert state.WordClassifiers.from_lexicon(changed.lexicon).word_ids.tolist() == [model.word_to_id["pitch"]]
    assert changed.rule.get_substitutes(changed.lexicon, model.word_to_id["pitch"]) == [[], []]
    assert changed.disambiguate("pitch", "amusic pitch bmusic").sum() == pytest.approx(1)


def test_top_words_selects_ambiguous_words_not_frequent_ones(directory):
    model = upgrade_checkpoint(directory, words=None, top_words=2, contexts=20)
    assert {model.words[i] for i in state.WordClassifiers.from_lexicon(model.lexicon).word_ids} == {"bank", "pitch"}


def test_rare_word_is_skipped_with_a_warning(directory, tmp_path, caplog):
    (tmp_path / "words.txt").write_text("rare", encoding="utf-8")
    with caplog.at_level(logging.WARNING):
        model = upgrade_checkpoint(directory, words=tmp_path / "words.txt")
    assert "fewer than 16 distinct contexts: rare" in caplog.text
    assert_same_lexicon(model, msemb.load(directory / "anchored"))


def test_new_threshold_reads_cached_encodings(directory, encoded_texts):
    upgrade_checkpoint(directory)
    encoded_texts.clear()
    assert len(upgrade_checkpoint(directory, threshold=-1).senses("bank")) == 1
    assert not encoded_texts


def test_resume_after_interrupt_encodes_nothing_twice(model, directory, tmp_path, monkeypatch, encoded_texts):
    monkeypatch.setattr(encoding_cache, "get_encodings_directory", lambda: tmp_path / "encodings")
    extract_features = FeatureExtractor.extract_cached_features

    def interrupt_after_first_entry(self, texts):
        features = extract_features(self, texts)
        if len(texts) == 125:
            signal.raise_signal(signal.SIGINT)
        return features

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(FeatureExtractor, "extract_cached_features", interrupt_after_first_entry)
        upgrade_checkpoint(directory, out=tmp_path / "run")
    assert len(msemb.load(tmp_path / "run").senses("pitch")) == 2
    encoded_texts.clear()
    assert_same_lexicon(msemb.train(out=tmp_path / "run", resume=True), model)
    assert len(encoded_texts) == 125


def test_checkpoint_records_revision_and_no_absolute_path(model, directory):
    text = (directory / "contextual" / "summary.json").read_text(encoding="utf-8")
    assert json.loads(text)["settings"]["model"]["encoder_revision"].startswith("sha256:")
    assert str(directory) not in text
    assert np.array_equal(
        pickle.loads(pickle.dumps(model)).disambiguate("bank", RIVER), model.disambiguate("bank", RIVER)
    )


def test_changed_or_missing_encoder_directory_raises(directory, tmp_path):
    encoder = shutil.copytree(directory / "encoder", tmp_path / "encoder")
    model = upgrade_checkpoint(directory, encoder=encoder)
    load_feature_extractor.cache_clear()
    save_tiny_transformer(encoder, ["bank"], seed=1)
    with pytest.raises(MsembError, match="expected the weights of revision"):
        model.disambiguate("bank", RIVER)
    shutil.rmtree(encoder)
    with pytest.raises(MsembError, match="no such directory"):
        model.with_context_encoder("transformer")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"encoder_layer": 9}, "has 4 layers"),
        ({"pseudowords": 1}, "pseudowords=1"),
        ({"encoder": None, "encoder_revision": "main"}, "requires model.encoder"),
    ],
)
def test_invalid_setting_raises_before_the_corpus_is_read(directory, overrides, message):
    with pytest.raises(MsembError, match=message):
        msemb.train(directory / "absent.txt", "contextual", **{"encoder": directory / "encoder"} | overrides)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"the": 50, "Bank": 40, "photosynthesis": 10, "1999": 100}, "english"),
        ({"the": 10, "river_bank": 50}, "english"),
        ({"die": 30, "bank": 30, "ufer": 40}, "multilingual"),
        ({"the": 50, "der": 50}, "multilingual"),
        ({"\u4e2d": 90, "the": 10}, "multilingual"),
        ({"1999": 1}, "multilingual"),
    ],
)
def test_choose_encoder_by_vocabulary_coverage(tmp_path, monkeypatch, counts, expected):
    english = save_tiny_transformer(tmp_path / "english", ["the", "bank", "river", "die", "\u4e2d"])
    monkeypatch.setattr(default_encoder, "ENGLISH_ENCODER", str(english))
    monkeypatch.setattr(default_encoder, "MULTILINGUAL_ENCODER", str(tmp_path / "multilingual"))
    settings = resolve_train_settings({"model.name": "contextual", "model.encoder": None})
    settings = default_encoder.choose_encoder(settings, list(counts), torch.tensor(list(counts.values())))
    assert settings.model.encoder == str(tmp_path / expected)


@pytest.mark.parametrize("uses_init", [False, True])
def test_train_default_encoder_on_another_language_records_the_multilingual_one(
    directory, tmp_path, monkeypatch, uses_init
):
    english = str(save_tiny_transformer(tmp_path / "english", ["the", "bank"]))
    for module in (default_encoder, sense_refinement):
        monkeypatch.setattr(module, "ENGLISH_ENCODER", english)
    monkeypatch.setattr(default_encoder, "MULTILINGUAL_ENCODER", str(directory / "encoder"))
    source = {"init": directory / "anchored"} if uses_init else {"corpus": directory / "corpus.txt", **SETTINGS}
    settings = RUNTIME_SETTINGS | source | {"words": directory / "words.txt", "contexts": 20}
    msemb.train(model="contextual", out=tmp_path / "run", **settings)
    assert msemb.load(tmp_path / "run").rule.spec.name == str(directory / "encoder")


def test_evaluate_device_cpu_keeps_the_transformer_off_a_gpu(model, tmp_path, monkeypatch, encoded_texts):
    monkeypatch.setattr(rule, "resolve_device", lambda name: torch.device("cuda"))
    (tmp_path / "senses.csv").write_text(f"word,context,sense\nbank,{RIVER},a\nbank,{MONEY},b\n", encoding="utf-8")
    msemb.evaluate(model, benchmarks=[tmp_path / "senses.csv"], device="cpu", bootstrap=0)
    assert encoded_texts


def test_encoder_state_without_substitute_settings_uses_50_substitutes_at_temperature_3():
    ids, logits = torch.arange(90)[None], torch.linspace(9, 0, 90)[None]
    statistics = {"state_mean": torch.zeros(1), "state_std": torch.ones(1), "substitute_mean": torch.zeros(1024)}
    features = TargetFeatures(torch.ones(1, 1), ids, (logits / 4).softmax(dim=1))
    vectors = TransformerEncoder.from_state_dict(statistics, None).encode_features(features)
    expected = TargetFeatures(torch.ones(1, 1), ids[:, :50], (logits[:, :50] / 3).softmax(dim=1)).hash_substitutes()
    torch.testing.assert_close(normalize(vectors[:, 1:]), expected)


def test_changed_tokenizer_does_not_read_cached_encodings(directory, tmp_path, encoded_texts):
    upgrade_checkpoint(directory)
    encoded_texts.clear()
    path = shutil.copytree(directory / "encoder", tmp_path / "encoder") / "tokenizer.json"
    path.write_text(path.read_text(encoding="utf-8").replace('"ariver"', '"other"'), encoding="utf-8")
    upgrade_checkpoint(directory, encoder=path.parent)
    assert encoded_texts


def test_without_extra_inference_uses_ridge_and_training_raises(model, directory):
    script = f"""
import sys
sys.modules["transformers"] = None
import msemb
print(msemb.load(sys.argv[1]).disambiguate("bank", {MONEY!r}).argmax())
msemb.train("absent.txt", "contextual")
"""
    result = subprocess.run([sys.executable, "-c", script, directory / "contextual"], capture_output=True, text=True)
    assert result.stdout == "1\n"
    assert result.stderr.count("Using the ridge encoder") == 1
    assert "pip install '.[transformers]'" in result.stderr.splitlines()[-1]


def test_tag_uses_the_transformer_only_with_raw_text(model, encoded_texts):
    token_ids = np.array([*model.encode_text(MONEY), -1])
    assert assign_senses(model, token_ids).senses[6] == 1
    assert not encoded_texts
    assert model.tag(MONEY)[6].sense == 1
    assert [text[start:end] for text, start, end in encoded_texts] == ["bank"]


@pytest.mark.filterwarnings("ignore")
def test_disambiguate_without_context_gives_shares(model):
    shares = [sense.share for sense in model.senses("bank")]
    np.testing.assert_allclose(model.disambiguate("bank", "bank."), shares, atol=1e-6)


def test_merge_senses_adds_probabilities(model):
    word_ids, vectors = torch.tensor([model.word_to_id["bank"]]), torch.zeros(1, 32 + 1024)
    merged = state.merge_senses(model.lexicon, int(word_ids), torch.tensor([0, 0]))
    assert state.WordClassifiers.from_lexicon(merged).compute_probabilities(word_ids, vectors, 1) == pytest.approx(1)
    assert state.WordClassifiers.from_lexicon(state.remove_words(merged, word_ids)) is None


@pytest.mark.parametrize("sizes", [(200, 40, 10), (20, 10), (30,)])
def test_induce_word_senses_recovers_synthetic_clusters(sizes):
    generator = torch.Generator().manual_seed(0)
    labels = torch.repeat_interleave(torch.tensor(sizes))[torch.randperm(sum(sizes), generator=generator)]
    centers, noise = (torch.randn(count, 500, generator=generator) for count in (len(sizes), len(labels)))
    vectors, settings = normalize(centers[labels] + noise), resolve_train_settings({"model.name": "contextual"}).model
    senses = induce_word_senses(vectors, settings, np.random.default_rng(0))
    assert torch.equal(senses.memberships.argmax(dim=1), labels)
    assert torch.equal((vectors @ senses.weights.T + senses.biases).argmax(dim=1), labels)


def test_induce_word_senses_with_30_contexts_keeps_small_similar_senses_apart():
    generator, labels = torch.Generator().manual_seed(0), torch.tensor([0, 0, 0, 0, 1, 2] * 5)
    shared, specific, noise = (normalize(torch.randn(count, 500, generator=generator)) for count in (1, 3, 30))
    vectors = normalize(1.7 * shared + specific[labels] + 0.5 * noise)  # The senses' cosines are about 0.74.
    settings = resolve_train_settings({"model.name": "contextual"}).model
    induced = induce_word_senses(vectors, settings, np.random.default_rng(0)).memberships.argmax(dim=1)
    assert torch.equal(induced[:, None] == induced, labels[:, None] == labels)


def test_rank_substitutes_prefers_distinctive_vocabulary_words():
    ids, weights = torch.tensor([[1, 2, 9], [1, 3, 9]]), torch.tensor([[0.3, 0.2, 0.5]] * 2)
    ranked = rank_substitutes(TargetFeatures(torch.ones(2, 1), ids, weights), torch.eye(2), {1: 11, 2: 12, 3: 13})
    assert ranked[:, :3].tolist() == [[12, 11, -1], [13, 11, -1]]


def test_hash_substitutes_approximates_exact_cosines():
    generator = torch.Generator().manual_seed(0)
    ids, weights = torch.randint(150, (40, 50), generator=generator), torch.rand(40, 50, generator=generator)
    exact = normalize(torch.zeros(40, 150).scatter_add_(1, ids, weights))
    hashed = TargetFeatures(torch.ones(40, 1), ids, weights).hash_substitutes()
    assert (exact @ exact.T - hashed @ hashed.T).abs().mean() < 0.04


def test_crop_text_keeps_a_sentence_whole_and_bounds_a_long_text():
    sentence = TargetText("bank" + " word" * 30, 0, 4)
    assert crop_text(sentence, 15) == sentence
    assert crop_text(sentence, 1) == ("bank word", 0, 4)
    assert crop_text(TargetText("a " * 999 + "bank", 1998, 2002), 15) == ("a " * 15 + "bank", 30, 34)


def test_encoding_cache_recomputes_a_corrupt_entry_and_evicts(tmp_path, monkeypatch):
    monkeypatch.setattr(encoding_cache, "get_encodings_directory", lambda: tmp_path)
    encoding_cache.get_or_compute("key", lambda: {"value": torch.zeros(1)})
    assert encoding_cache.get_or_compute("key", dict)["value"] == 0
    next(tmp_path.iterdir()).write_bytes(b"truncated")
    assert encoding_cache.get_or_compute("key", lambda: {"value": torch.ones(1)})["value"] == 1
    encoding_cache.evict_entries(0)
    assert not list(tmp_path.iterdir())
