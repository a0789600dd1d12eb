import random
from unittest.mock import patch

import pytest
import regex

from msemb.corpus import Tokenizer, chunking, read_corpus
from msemb.corpus.scanner import scan_words
from tests.corpus.reference import format_corpus

PERSIAN = "من می\u200cخواهم کتاب\u200cها را بخوانم"
SINHALA = "ශ්\u200dරී ලංකා ප්\u200dරධාන"
ASCII_PIECES = [*"aslLS19''..,,:;__\"-/ \n", "dell", "Qu", "lorsqu", "abcdefghl", "'s"]
UNICODE_PIECES = [*"’’‘＇ʼ·אב׳״м中ก٣٫²\xad\xad\u200c\u200d\u200e\u0301\u202f\ufeff\u203f，ſ😀𐐀", "lors\xadqu"]


def generate_texts(pieces, count, max_length=14):
    rng = random.Random(0)
    return ["".join(rng.choices(pieces, k=rng.randint(0, max_length))) for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I won't go, she doesn’t. Don't e-mail at 3.14 p.m.", "i won't go she doesn't don't e mail at 3.14 p.m"),
        ("o'clock rock'n'roll 'quoted' banks' o'shea", "o'clock rock'n'roll quoted banks o'shea"),
        ("IT’S the bank's, bank 's, U.S.'s 1990's", "it 's the bank 's bank 's u.s 's 1990 's"),
        (
            "L'eau l’ eau jusqu'à aujourd'hui dell'acqua Dell's",
            "l' eau l' eau jusqu' à aujourd'hui dell' acqua dell 's",
        ),
        ("1,000 1,000.50 1, 2 a,b 3.x ٣٫١٤ km²", "1,000 1,000.50 1 2 a b 3 x ٣٫١٤ km²"),
        ("united_nations _very_ a__b ___", "united_nations very a__b"),
        (PERSIAN, PERSIAN),
        ("کتاب\u200c \u200cکتاب کتاب\u200f", "کتاب کتاب کتاب"),
        (SINHALA, SINHALA),
        ("der Bun\xaddes\xadtag und der Bundestag", "der bundestag und der bundestag"),
        ("Auf\u200clage lors\xadqu'il bank's\u200e", "auflage lorsqu' il bank 's"),
        ("м'яч м’яч мʼяч", "м'яч м'яч м'яч"),
        ("col·lecció coŀlecció", "col·lecció col·lecció"),
        ('צה"ל צה״ל ג\'ירפה ג׳ירפה וכו\' וכו׳ "בית"', "צה\"ל צה\"ל ג'ירפה ג'ירפה וכו' וכו' בית"),
        ("İyi iyi I\u0307yi i\u0307yi Işık ışık İstanbul'da", "iyi iyi iyi iyi işık ışık istanbul'da"),
        ("银行 河岸.银行 食べる コーヒー ภาษา ไทย\u200bน้ำ", "银行 河岸 银行 食べる コーヒー ภาษา ไทย น้ำ"),
        ("good👍🏽 👩\u200d💻job", "good job"),
    ],
)
def test_words_tokenizer_keeps_words_whole(text, expected):
    assert Tokenizer().tokenize(text) == expected.split()
    assert format_corpus(read_corpus([text], Tokenizer())) == f"{expected} ¶"


def test_dotless_i_lowercases_turkish():
    corpus = read_corpus(["İyi Işık ışık iyi KIZ"], Tokenizer(dotless_i=True))
    assert format_corpus(corpus) == "iyi ışık ışık iyi kız ¶"


def test_whitespace_tokenizer_merges_variants_without_empty_tokens():
    corpus = read_corpus(["Doesn’t Bun\xaddestag \xad \u200c İyi"], Tokenizer("whitespace"))
    assert format_corpus(corpus) == "doesn't bundestag \xad \u200c iyi ¶"


@pytest.mark.parametrize("pieces", [ASCII_PIECES, ASCII_PIECES + UNICODE_PIECES], ids=["ascii", "unicode"])
def test_scan_words_random_text_matches_python_tokenizer(pieces):
    for text in generate_texts(pieces, 5000):
        encoded = text.encode()
        tokens, _, _ = scan_words(text, encoded, Tokenizer())
        spans = [(len(text[:start].encode()), len(text[:end].encode())) for start, end, _ in Tokenizer().spans(text)]
        assert list(zip(tokens.starts.tolist(), tokens.ends.tolist(), strict=True)) == spans, ascii(text)


@pytest.mark.parametrize("kind", ["words", "words_v1"])
def test_iter_blocks_line_without_spaces_preserves_tokens(kind):
    tokenizer = Tokenizer(kind)
    pieces = [piece for piece in ASCII_PIECES + UNICODE_PIECES if piece not in ' \n"，\u202f']
    with patch.object(chunking, "_MAX_UNSPLIT_LINE_LENGTH", 1):
        for text in generate_texts(pieces, 500):
            for offset in range(len(text)):
                blocks = chunking.iter_blocks([f"--{text[:offset]}", f"{text[offset:]}\n"], tokenizer, "text")
                assert [token for block in blocks for token in tokenizer.tokenize(block)] == tokenizer.tokenize(text)


def test_words_tokenizer_random_text_matches_uax29():
    # No piece triggers a tailoring. `regex` adds its own: it splits at an apostrophe before a vowel.
    pieces = [*"bkм19''’..,,:;·\"- אב٣", "b\u0301", "k\xad", "м\u200c", "ර\u200d", "b_k", "1_b"]
    for text in generate_texts(pieces, 3000):
        segments = regex.split(r"\b", f" {text} ", flags=regex.V1 | regex.WORD)
        expected = [segment for segment in segments if regex.search(r"[\p{L}\p{N}]", segment)]
        assert Tokenizer().split(text)[1::2] == expected, ascii(text)
