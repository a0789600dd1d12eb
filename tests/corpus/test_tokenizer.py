import json
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from msemb.corpus import Tokenizer
from msemb.errors import MsembError

TOKENIZERS = [
    Tokenizer(),
    Tokenizer(lowercase=False),
    Tokenizer(dotless_i=True),
    Tokenizer("whitespace"),
    Tokenizer("words_v1"),
    Tokenizer(pattern=r"\w+(-\d+)?"),
]
TEXTS = st.text(
    st.sampled_from("aIZ9 _-.'\u2019\xad\u200c\u0307\n\r\t\xa0\ufeffİßΣσé≠한कि😀\u0301\u0323\u0338")
    | st.characters(codec="utf-8")
)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("The bank's IL-2, snake_case 2020.", ["the", "bank", "'s", "il", "2", "snake_case", "2020"]),
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा"]),
        ("Cafe\u0301 CAFÉ", ["café", "café"]),
        ("ΟΔΟΣ,Α Привет", ["οδος", "α", "привет"]),
        ("null nan ❤\ufe0f", ["null", "nan"]),
        ("", []),
    ],
)
def test_words_tokenizer_matches_letters_digits_and_marks(text, tokens):
    assert Tokenizer().tokenize(text) == tokens


def test_version_1_tokenizer_splits_at_punctuation_and_keeps_variants():
    stored = {"kind": "words", "lowercase": True, "pattern": None}
    assert Tokenizer.from_dict(stored).tokenize("Won't a_b İz x\xady") == ["won", "t", "a", "b", "i\u0307z", "x", "y"]
    assert Tokenizer.from_dict(stored | {"kind": "whitespace"}).tokenize("Won’t x\xady") == ["won’t", "x\xady"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [(["won't", "é"], "won't"), (["won't", "É"], "Won't"), (["won't", "won’t"], "won’t")],
)
def test_from_vocabulary_keeps_distinctions_of_words(words, expected):
    assert Tokenizer.from_vocabulary(words).normalize("Won’t") == expected


def test_whitespace_tokenizer_keeps_punctuation():
    assert Tokenizer("whitespace", lowercase=False).tokenize("It's\xa0IL-2.\tOK") == ["It's", "IL-2.", "OK"]


@pytest.mark.parametrize("pattern", [r"[A-Z]+-\d|[A-ZÉ]+", r"([a-z]+)-\d|[a-zé]*"])
def test_pattern_tokenizer_ignores_case_and_groups(pattern):
    assert Tokenizer(pattern=pattern).spans("Cafe\u0301 IL-2") == [(0, 5, "café"), (6, 10, "il-2")]


def test_pattern_tokenizer_matches_within_lines():
    assert Tokenizer(pattern="[^,]+").tokenize("a b\r\nc,d") == ["a b", "c", "d"]


def test_spans_index_original_text():
    assert Tokenizer().spans("İz e\u0301 x") == [(0, 2, "iz"), (3, 5, "é"), (6, 7, "x")]


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@given(TEXTS)
def test_tokenize_spans_and_split_agree(tokenizer, text):
    spans, pieces = tokenizer.spans(text), tokenizer.split(text)
    assert [token for _, _, token in spans] == tokenizer.tokenize(text)
    assert [text[start:end] for start, end, _ in spans] == pieces[1::2]
    assert "".join(pieces) == text


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@given(TEXTS)
def test_tokenize_decomposed_text_gives_same_tokens(tokenizer, text):
    tokens = tokenizer.tokenize(text)
    assert tokenizer.tokenize(unicodedata.normalize("NFD", text)) == tokens
    assert [tokenizer.normalize(token) for token in tokens] == tokens


def test_tokenize_all_decomposable_characters_gives_same_tokens():
    composed = [char for char in map(chr, range(sys.maxunicode)) if not unicodedata.is_normalized("NFD", char)]
    text = " ".join(f"{char} a{char}b" for char in composed)
    assert Tokenizer().tokenize(unicodedata.normalize("NFD", text)) == Tokenizer().tokenize(text)


@pytest.mark.parametrize("kind", ["words", "whitespace", "words_v1", "whitespace_v1"])
def test_ascii_fast_path_matches_unicode_rules(kind):
    text = "a".join(map(chr, range(128)))
    assert [*Tokenizer(kind).tokenize(text), "é"] == Tokenizer(kind).tokenize(text + " é")


def test_tokenizer_round_trips_through_json():
    assert [Tokenizer.from_dict(json.loads(json.dumps(tokenizer.to_dict()))) for tokenizer in TOKENIZERS] == TOKENIZERS


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "bpe"}, "tokenizer=bpe"),
        ({"kind": "words_v1", "dotless_i": True}, "dotless_i"),
        ({"pattern": "("}, "token_pattern"),
    ],
)
def test_invalid_tokenizer_raises_with_setting_name(settings, message):
    with pytest.raises(MsembError, match=message):
        Tokenizer(**settings)


@pytest.mark.parametrize(
    "values",
    [
        None,
        {},
        Tokenizer().to_dict() | {"stemming": True},
        Tokenizer().to_dict() | {"pattern": 1},
        Tokenizer().to_dict() | {"version": 3},
    ],
)
def test_from_dict_invalid_values_raises(values):
    with pytest.raises(MsembError, match="tokenizer: expected kind"):
        Tokenizer.from_dict(values)
