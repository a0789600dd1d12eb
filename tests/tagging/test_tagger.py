import gc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from msemb.tagging.batches import TextBatch
from msemb.tagging.tagger import tag_batches
from tests.texts import generate_topic_lines
from tests.trained import get_trained_model


def test_tag_every_token_matches_disambiguate(each_model):
    texts = [*generate_topic_lines(6, seed=1), "", "bank", "unheard of", " zzz ".join(generate_topic_lines(8, seed=2))]
    for text, tokens in zip(texts, each_model.tag(iter(texts)), strict=True):
        assert [token.text for token in tokens] == text.split()
        for token in tokens:
            if token.word is not None:
                marked = f"{text[: token.start]}<b>{token.text}</b>{text[token.end :]}"
                expected = each_model.disambiguate(token.word, marked)
                assert (token.sense, token.probability) == (expected.argmax(), pytest.approx(expected.max(), abs=1e-5))


def test_tag_offsets_index_original_text(model):
    text = "İ 😀 cafe\u0301,\r\n\t“BANK’s” ariver"
    tokens = model.tag(text)
    assert [text[token.start : token.end] for token in tokens] == ["İ", "cafe\u0301", "BANK", "’s", "ariver"]
    assert [token.word for token in tokens] == [None, None, "bank", None, "ariver"]
    assert tokens[0].sense is None and tokens[0].probability is None


@given(st.lists(st.tuples(st.sampled_from(["bank", "ariver", "amoney bank", "zzz", ""]), st.booleans(), st.booleans())))
def test_tag_batches_result_is_independent_of_batch_boundaries(small_train_settings, items):
    model = get_trained_model(small_train_settings)
    groups, units = [[]], [""]
    for text, ends_context, ends_batch in items:
        groups[-1].append((text, ends_context))
        units[-1] += f" {text}"
        groups += [[]] * ends_batch
        units += [""] * ends_context
    batches = (
        TextBatch(model, [text for text, _ in group], [ends_context for _, ends_context in group]) for group in groups
    )
    actual = [
        token for batch in tag_batches(model, batches) for tokens in batch.build_token_lists() for token in tokens
    ]
    expected = [token for unit in units for token in model.tag(unit)]
    assert [token.probability for token in actual] == pytest.approx([token.probability for token in expected], abs=1e-5)


def test_tag_wrapped_string_matches_unwrapped(model):
    text = " ".join(generate_topic_lines(8, seed=2))
    assert [token[1:] for token in model.tag(text.replace(" ", "\n"))] == [token[1:] for token in model.tag(text)]


def test_tag_token_lists_are_not_retokenized(model):
    tagged = model.tag([["New York", "bank"], [], iter(["ariver"])])
    assert [[token.text for token in tokens] for tokens in tagged] == [["New York", "bank"], [], ["ariver"]]


def test_tag_context_batch_reads_raw_text_of_each_target(model, monkeypatch):
    target_texts = []
    compute_probabilities = model.compute_probabilities

    def record_texts(word_ids, contexts):
        target_texts.extend(contexts.read_texts())
        return compute_probabilities(word_ids, contexts)

    monkeypatch.setattr(model, "compute_probabilities", record_texts)
    model.tag(["Unknown zriver, BANK!", "", ["zzz", "Bank", "zmoney"]])
    assert target_texts == [("Unknown zriver, BANK!", 16, 20), ("zzz Bank zmoney", 4, 8)]


def test_read_texts_wrapped_lines_give_the_unwrapped_context(model):
    batch = TextBatch(
        model, ["zzz\n", "zriver zzz\n", "\n", "bank zzz\n", "zmoney\n"], [True, False, False, True, False]
    )
    context = "zriver zzz  bank zzz\n"
    assert batch.read_texts(range(3)) == [(context, 0, 6), (context, 12, 16), ("zmoney\n", 0, 6)]


@pytest.mark.parametrize("is_enabled", [False, True])
def test_tag_restores_garbage_collector_state(model, is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        model.tag("bank")
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()


def test_tag_fields_are_builtin_types(model):
    for token in model.tag("zriver bank"):
        assert list(map(type, token)) == [str, int, int, str, int, float]
