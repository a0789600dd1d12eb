from types import SimpleNamespace

import pytest
import torch

from msemb.analysis.glosses import are_word_forms, select_gloss_words


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("bank", "Bank", True),
        ("duty", "duties", True),
        ("interest", "interestingly", True),
        ("банка", "банки", True),
        ("bank", "barn", False),
        ("car", "carpenter", False),
        ("1914", "1918", False),
        ("security", "security_council", False),
    ],
)
def test_are_word_forms_is_true_only_for_suffixes(first, second, expected):
    assert are_word_forms(first, second) == are_word_forms(second, first) == expected


def test_select_gloss_words_drops_own_forms_and_defers_numbers_rare_words_and_second_forms():
    counts = {"bank": 900, "banks": 500, "817": 90, "nedbank": 5, "river": 400, "rivers": 200, "shore": 60}
    words = list(counts)
    word_to_id = {word: word_id for word_id, word in enumerate(words)}
    model = SimpleNamespace(words=words, word_to_id=word_to_id, word_counts=torch.tensor([*counts.values()]))
    assert select_gloss_words(model, 0, words[1:], 2) == ["river", "shore"]
    assert select_gloss_words(model, 0, words[1:], 9) == ["river", "shore", "817", "nedbank", "rivers"]
