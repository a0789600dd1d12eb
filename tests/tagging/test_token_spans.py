import random
from dataclasses import replace
from itertools import pairwise

import pytest

from msemb.contexts.windows import NO_WORD
from msemb.corpus import Tokenizer
from msemb.tagging import token_spans

PIECES = [
    "bank",
    "BANK",
    "ariver",
    "l",
    "s",
    "7",
    "é",
    "א",
    "😀",
    "\ud83d",
    *"     \n\r\t\0\xa0\xad\u0301\u200c.,:'’\"_-",
]
THRESHOLDS_BY_METHOD = {"texts": (10**9, 0), "fields": (0, 10**18), "kernel": (0, 0)}


@pytest.mark.parametrize("kind", ["words", "words_v1", "whitespace"])
@pytest.mark.parametrize("method", THRESHOLDS_BY_METHOD)
def test_tokenize_texts_random_texts_match_tokenizer(model, monkeypatch, method, kind):
    monkeypatch.setattr(token_spans, "_MIN_LENGTH_FOR_FIELDS", THRESHOLDS_BY_METHOD[method][0])
    monkeypatch.setattr(token_spans, "_MIN_TOTAL_LENGTH_FOR_KERNEL", THRESHOLDS_BY_METHOD[method][1])
    model, rng = replace(model, tokenizer=Tokenizer(kind)), random.Random(0)
    random_texts = ["".join(rng.choices(PIECES, k=rng.randrange(12))) for _ in range(3000)]
    for texts in [], [""], ["é"], ["bank bank", " "], random_texts:
        spans = token_spans.tokenize_texts(model, texts)
        expected = [
            (text[start:end], start, end, model.word_to_id.get(word, NO_WORD))
            for text in texts
            for start, end, word in model.tokenizer.spans(text)
        ]
        forms, word_ids = [spans.forms[index] for index in spans.form_ids], spans.form_word_ids[spans.form_ids]
        assert list(zip(forms, *spans.compute_local_offsets(), word_ids, strict=True)) == expected
        assert spans.count_tokens().tolist() == [len(model.tokenizer.spans(text)) for text in texts]
        assert [spans.text[start : end - 1] for start, end in pairwise(spans.text_offsets)] == texts
