import pytest

from msemb.corpus import Tokenizer
from msemb.embeddings.suggestions import format_unknown_word_hint

WORD_RANKS = {word: rank for rank, word in enumerate(["bank", "interest", "1", "000", "west_bank"])}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("bnak", "; did you mean 'bank'?"),
        ("zzz", ""),
        ("interest,Bank", ". For several words, write a list: [interest,Bank]"),
        ("1,000", "; did you mean '000'?"),
        ("interest, bank", ". It has the single words 'interest' and 'bank'"),
        ("west bnak", "; did you mean 'west_bank'?"),
    ],
)
def test_format_unknown_word_hint_by_query_suggests_its_correction(query, expected):
    assert format_unknown_word_hint(query, Tokenizer(), WORD_RANKS, is_imported=True) == expected
