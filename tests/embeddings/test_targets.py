import pytest

from msemb.embeddings.targets import find_target, join_contractions


@pytest.mark.parametrize(
    ("word", "text", "expected"),
    [
        ("won", "I won't say who Won.", ("I won't say who ", ".", "Won")),
        ("bank", "embankment, bank's", ("embankment, ", "'s", "bank")),
        ("bank's", "the bank’s edge", ("the ", " edge", "bank’s")),
        ("doesn't", "she Doesn’t", ("she ", "", "Doesn’t")),
        ("bundestag", "der Bun\xaddestag", ("der ", "", "Bun\xaddestag")),
        ("café", "un cafe\u0301", ("un ", "", "cafe\u0301")),
        ("ışık", "Işık var", ("", " var", "Işık")),
        ("istanbul", "to Istanbul'da", ("to ", "'da", "Istanbul")),
        ("New York", "new, york in new york", ("new, york in ", "", "new york")),
        ("C++", "C or c++.", ("C or ", ".", "c++")),
        ("%", "5 % more", ("5 ", " more", "%")),
        ("bank", "banks", None),
        ("", "bank", None),
    ],
)
def test_find_target_unmarked_text_finds_whole_word(word, text, expected):
    assert find_target(word, text) == expected


def test_join_contractions_joins_only_known_words():
    text = "I do n't , ca n’t , they 're at the bank 's , we 'd ' mend"
    is_known = {"don't", "can’t", "they're", "bank's"}.__contains__
    assert join_contractions(text, is_known) == "I don't , can’t , they're at the bank 's , we 'd ' mend"
