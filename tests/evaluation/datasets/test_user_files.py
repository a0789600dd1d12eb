"""Parsing users' benchmark tables, written by hand or exported from a spreadsheet."""

import csv
import io
import logging
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from msemb import MsembError
from msemb.embeddings.targets import Context, find_target
from msemb.evaluation.datasets.items import Analogy, SenseInstance, WordPair
from msemb.evaluation.datasets.layouts import ItemKind
from msemb.evaluation.datasets.spreadsheet import MAX_LINES
from msemb.evaluation.datasets.user_files import UserFile, read_sense_instances, read_word_pairs

EXPECTED_PAIRS = [WordPair("café", "tea", 7.5), WordPair("null", "nan", 0.25), WordPair("2020", "#1", 3)]
PLAIN_CSV = "café,tea,7.5\nnull,nan,0.25\n2020,#1,3\n"
FILE_VARIANTS = {
    "no header": PLAIN_CSV,
    "header": f"Word 1,WORD 2,Human (mean)\n{PLAIN_CSV}",
    "pandas header": f"0,1,2\n{PLAIN_CSV}",
    "pandas header and index": ",0,1,2\n0,café,tea,7.5\n1,null,nan,0.25\n2,2020,#1,3\n",
    "R header": f'"V1","V2","V3"\n{PLAIN_CSV}',
    "repeated header": "word1,word2,score\n" + PLAIN_CSV.replace("null", "word1,word2,score\nnull"),
    "unnamed notes": "word1,word2,score\n" + PLAIN_CSV.replace("0.25", "0.25,a hard one"),
    "columns moved": "score,note,word2,word1\n7.5,x,tea,café\n0.25,,nan,null\n3,y,#1,2020\n",
    "tabs": PLAIN_CSV.replace(",", "\t"),
    "spaces": PLAIN_CSV.replace(",", "  "),
    "semicolons and decimal commas": PLAIN_CSV.replace(",", ";").replace(".", ","),
    "quotes and decimal commas": '"café","tea","7,5"\n"null","nan","0,25"\n"2020","#1","3"',
    "title": f"My ratings, May 2027,\n,,\nword1,word2,score\n{PLAIN_CSV}",
    "title and no header": f'"Ratings, second round, 2027"\n{PLAIN_CSV}',
    "title and spaces": "Word similarity ratings\nRound two\n" + PLAIN_CSV.replace(",", " "),
    "notes": "word1,word2,score,note,by\n" + PLAIN_CSV.replace("\n", ",a hard one,checked by Ann\n"),
    "Excel's hint": "sep=;\n" + PLAIN_CSV.replace(",", ";"),
    "comments": '# word1, word2, "score\n' + PLAIN_CSV.replace("null", "// checked\nnull") + "# the end",
    "empty rows and columns": ",,,,\n" + "".join(f",{line},\n,,,,\n\n" for line in PLAIN_CSV.splitlines()),
    "stray spaces": PLAIN_CSV.replace(",", " ,\N{NO-BREAK SPACE}").replace("\n", " \n"),
    "Windows": "\ufeff" + PLAIN_CSV.replace("\n", "\r\n"),
    "old Mac": PLAIN_CSV.replace("\n", "\r").replace("é", "e\u0301"),
    "empty rows to the end of the sheet": PLAIN_CSV + ",,\n" * 2 * MAX_LINES,
}


def parse_text(text, **columns):
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory) / "user.csv").write_bytes(text.encode())
        file = UserFile(path, columns=columns)
    if file.kind is ItemKind.ANALOGIES:
        return file.parse_analogies()
    return file.parse_pairs() if file.kind is ItemKind.PAIRS else file.parse_instances()


def format_csv(rows, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_read_word_pairs_format_variant_gives_same_pairs(tmp_path, variant):
    (tmp_path / "user.csv").write_bytes(FILE_VARIANTS[variant].encode())
    assert read_word_pairs(tmp_path / "user.csv") == EXPECTED_PAIRS


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("has_header", [True, False])
def test_user_file_contexts_keep_punctuation(delimiter, has_header):
    first, second = '"No", he said; the <b>banks</b>,\nagain', "By the Shore, a shore"
    contexts = Context('"No", he said; the ', ", again", "banks"), Context("By the ", ", a shore", "Shore")
    rows = [["word1", "word2", "score", "context1", "context2"]] * has_header + [
        ["bank", "shore", 2.5, first, second]
    ] * 2
    assert parse_text(format_csv(rows, delimiter)) == [WordPair("bank", "shore", 2.5, *contexts)] * 2
    rows = [["word", "context", "sense"]] * has_header + [["Bank", first, "MONEY"]] * 2
    assert parse_text(format_csv(rows, delimiter)) == [SenseInstance("Bank", contexts[0], "money", "bank")] * 2


def test_user_file_unquoted_tsv_keeps_literal_quotes():
    (first, _) = parse_text('bank\t"The bank is shut\ta\nbank\tthe bank said so"\tb\n')
    assert first.context == Context('"The ', " is shut", "bank")


def test_find_target_uses_marked_word_or_first_whole_word():
    assert find_target("bank", "bank on <B> banks </B>!") == Context("bank on ", "!", " banks ")
    assert find_target("बैंक", "बैंकों में बैंक है") == Context("बैंकों में ", " है", "बैंक")
    assert find_target("bank", "an embankment") is find_target("a", "<b>a</b> <b>a</b>") is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{PLAIN_CSV}a,b,high", 'line 4: expected a score in column 3, found "high"'),
        (f"{PLAIN_CSV}a,b,NaN", "line 4: expected a score"),
        (f"{PLAIN_CSV}a,b", "line 4: expected a score in column 3, found nothing"),
        *((f"a,b,{cell}\n{PLAIN_CSV}", "line 1: can't identify") for cell in ("", "n/a", "#DIV/0!", "about 7.5")),
        (f"{PLAIN_CSV}a,,1", "line 4: expected a word in column 2"),
        ("word1,word2,score\na,b,7,5\n", 'line 2: .* a number that contains "," must be in double quotes'),
        ("a;b;1,234\nc;d;2.5\n", 'line 1: expected "." as the only decimal separator'),
        ("word,context,sense\nbank,no such word,a\n", 'line 2: expected "bank"'),
        ("word,context,sense\nbank,the bank, then,a\n", 'line 2: .* contains "," must be in double quotes'),
        ("word1,word2,score,context1\na,b,1,a b\n", "both context1 and context2"),
        ("word,context,sense,start\nbank,a bank,x,2\n", "both start and end"),
        ("word1\tword2\tpos\trelation\ncat\tanimal\tn\thyper\n", "line 1: can't identify"),
        (": family\nboy girl king queen\nboy girl new york queen\n", "line 3: can't identify"),
        ("word1,word2,score\n", "expected rows below the header"),
        ('[\n  {"lemma": "bank", "pos": "NOUN", "label": 1}\n]', "is JSON"),
        ('{"word1": "a", "word2": "b", "score": 1}\n', "is JSON"),
        ('a,b,1\nc,"d,2\ne,f,3\n', "line 2: not valid CSV"),
        ("", "expected rows of three or more cells"),
        ("a,b,1\n" * (MAX_LINES + 1), "at most 100,000 lines"),
    ],
    ids=lambda text: text[:30],
)
def test_user_file_invalid_row_raises_with_location(text, message):
    with pytest.raises(MsembError, match=f"user.csv.*{message}"):
        parse_text(text)


def test_user_file_skipped_row_resembling_data_is_logged(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("msemb"), "propagate", True)
    assert parse_text(f"Ratings\n{PLAIN_CSV}# c,d,4\n") == EXPECTED_PAIRS
    assert "line 1: read as a title or header" in caplog.text and "line 5: read as a comment" in caplog.text


word_strategy = st.text("abcé日, ;'\"|-", min_size=1, max_size=8).map(lambda text: " ".join(text.split())).filter(bool)


@given(
    st.lists(st.tuples(word_strategy, word_strategy, st.integers(-999, 999)), min_size=1),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_user_file_round_trips_csv_writer_output(rows, delimiter, decimal_comma):
    cells = [(a, b, f"{score / 100:.2f}".replace(".", ",."[not decimal_comma])) for a, b, score in rows]
    text = format_csv([("word1", "word2", "score"), *cells], delimiter)
    assert parse_text(text) == [WordPair(a, b, score / 100) for a, b, score in rows]


RIVER_BANK = Context("We sat on the river ", ".", "bank")
RIVER_INSTANCE = SenseInstance("bank", RIVER_BANK, "1", "bank")
TIGER_CAT = WordPair("tiger", "cat", 7.35)
NUMBERED_PAIR = {"word1": "1", "word2": "2", "score": "4"}
AMBIGUOUS_FILES = {
    "set column": ("tiger\tcat\t1\t7.35\n", NUMBERED_PAIR, TIGER_CAT),
    "part of speech": ("tiger,cat,N,7.35\n", NUMBERED_PAIR, TIGER_CAT),
    "row numbers": ("1,tiger,cat,7.35\n", {"word1": "2", "word2": "3", "score": "4"}, TIGER_CAT),
    "unknown score": ("word1,word2,sd,mean_rating_all\ntiger,cat,0.5,7.35\n", {"score": "mean_rating_all"}, TIGER_CAT),
    "two scores": ("word1,word2,similarity,relatedness\ntiger,cat,1,7.35\n", {"score": "4"}, TIGER_CAT),
    "unknown header": (
        "Wort A,Wort B,Wert\ntiger,cat,7.35\n",
        {"word1": "wort a", "word2": "Wort B", "score": "3"},
        TIGER_CAT,
    ),
    "two sentences": (
        "word,sentence1,sentence2,same,mean_relatedness\nbank,We sat on the river bank.,A bank.,False,1.2\n",
        {"word": "word", "score": "mean_relatedness"},
        WordPair("bank", "bank", 1.2, RIVER_BANK, Context("A ", ".", "bank")),
    ),
    "sentence first": (
        "sentence,lemma,lexsn,wnsn,pos\nWe sat on the river bank.,bank,1:17:00::,1,NN\n",
        {"sense": "wnsn"},
        RIVER_INSTANCE,
    ),
    "sense ids": (
        "id\ttarget\tpositions\tgold_sense_ids\tpredict\tcontext\n0\tbank\t20,24\t1\t\tWe sat on the river bank.\n",
        {"sense": "gold_sense_ids", "span": "positions"},
        RIVER_INSTANCE,
    ),
    "homograph": (
        "homograph\twordid\tsentence\tstart\tend\nbank\t1\tWe sat on the river bank.\t20\t24\n",
        {"word": "homograph", "context": "sentence", "sense": "wordid"},
        RIVER_INSTANCE,
    ),
    "four words": ("w,x,y,z\n", {"a": "1", "b": "2", "c": "3", "d": "4"}, Analogy(*"wxyz", "")),
}


@pytest.mark.parametrize(("text", "columns", "expected"), AMBIGUOUS_FILES.values(), ids=AMBIGUOUS_FILES)
def test_user_file_ambiguous_layout_lists_columns_and_is_read_with_them(text, columns, expected):
    with pytest.raises(MsembError, match="columns=") as error:
        parse_text(text)
    first_cells = text.partition("\n")[0].replace("\t", ",").split(",")
    assert all(f'{number} "{cell}"' in str(error.value) for number, cell in enumerate(first_cells, 1))
    assert parse_text(text, **columns) == [expected]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"word1": "x", "word2": "y", "score": "typo"}, 'does not identify .* 3 "z"'),
        ({"score": "z"}, "does not identify"),
        ({"word1": "1", "word2": "2", "score": "3"}, "If this is a header, give its names"),
        ({"lemma": "x"}, "has the roles lemma; expected those of one layout"),
    ],
)
def test_user_file_invalid_columns_raises(columns, message):
    with pytest.raises(MsembError, match=message):
        parse_text("x,y,z\na,b,1\n", **columns)


def test_user_file_phrase_containing_first_word_is_a_pair():
    assert parse_text("coffee,coffee cup,7\n") == [WordPair("coffee", "coffee cup", 7)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("Two banks lent.,4,9", Context("Two ", " lent.", "banks")),
        ("bank on  the bank,13,17", Context("bank on the ", "", "bank")),
        ("cafe\u0301 banks,6.0,11.0", Context("café ", "", "banks")),
        ("cafe\u0301 banks,5,10", Context("café ", "", "banks")),
        ("他去银行了,2,4", Context("他去", "了", "银行")),
        ("a bank,,", Context("a ", "", "bank")),
    ],
)
def test_user_file_offsets_select_target(cells, expected):
    assert parse_text(f"sense,word,context,start,end\nx,bank,{cells}\n")[0].context == expected


@pytest.mark.parametrize("offsets", ["5,10", "4,8", "1,2", "4,99", "9,4", "4,", "x,y"])
def test_user_file_offsets_in_other_convention_raise(offsets):
    with pytest.raises(MsembError, match="line 2: expected the character offsets"):
        parse_text(f"word,context,sense,start,end\nbank,Two banks lent.,x,{offsets}\n")


def test_user_file_pair_offsets_select_both_targets():
    (pair,) = parse_text("word1,word2,score,context1,context2,span1,start2,end2\ngo,be,1,I went,it was,2-6,3,6\n")
    assert (pair.context1.target, pair.context2.target) == ("went", "was")


@pytest.mark.parametrize(
    ("text", "section"),
    [
        (": family\nboy girl king queen\n", "family"),
        (": family ties\r\nboy\tgirl\tking\tqueen\r\n", "family ties"),
        (": family,,,\nboy,girl,king,queen\n", "family"),
        ("boy girl king queen\n", ""),
        (",type,word1,word2,word3,target\n0,family,boy,girl,king,queen\n", "family"),
    ],
)
def test_user_file_analogies_have_sections(text, section):
    assert parse_text(text) == [Analogy("boy", "girl", "king", "queen", section)]


def test_read_sense_instances_other_layout_raises(tmp_path):
    (tmp_path / "pairs.csv").write_text("a,b,1\n")
    with pytest.raises(MsembError, match="expected the columns word, context, sense"):
        read_sense_instances(tmp_path / "pairs.csv")


def test_user_file_hashtag_row_without_score_is_logged(caplog):
    assert parse_text(f"{PLAIN_CSV}#metoo,feminism,\n") == EXPECTED_PAIRS
    assert "line 4" in caplog.text
