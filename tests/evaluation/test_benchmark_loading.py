"""Loading user files and built-in tables as benchmarks."""

import pytest

import msemb
from msemb import MsembError
from msemb.evaluation.datasets.items import WordPair
from msemb.evaluation.datasets.readers import PairColumns, read_rated_pairs


def test_user_file_constant_scores_raises(model, tmp_path):
    (tmp_path / "pairs.csv").write_text("w1,w2,5\nw3,w4,5\nw5,w6,5\n")
    with pytest.raises(MsembError, match="every pair has the same score, 5"):
        msemb.evaluate(model, benchmarks=[tmp_path / "pairs.csv"])


def test_user_files_with_same_stem_get_distinct_names(model, tmp_path):
    paths = [tmp_path / "pairs.csv", tmp_path / "pairs.txt"]
    for path in paths:
        path.write_text("w1,w2,1\nw3,w4,2\nw5,w6,3\n", encoding="utf-16")
    rows = msemb.evaluate(model, benchmarks=paths, encoding="utf-16", bootstrap=0)
    assert {row["benchmark"] for row in rows} == {"pairs", "pairs.txt"}


def test_user_file_encoding_is_independent_of_ckpt_encoding(tmp_path):
    (tmp_path / "vectors.txt").write_text("café 1 0\nthé 1 1\nvin 0 1\n", encoding="utf-8")
    (tmp_path / "pairs.csv").write_text("café,thé,3\ncafé,vin,1\nthé,vin,2\n", encoding="cp1252")
    settings = {"benchmarks": [tmp_path / "pairs.csv"], "encoding": "cp1252", "ckpt_encoding": "utf-8"}
    assert {row["n"] for row in msemb.evaluate(tmp_path / "vectors.txt", bootstrap=0, **settings)} == {3}


@pytest.mark.parametrize(
    "text",
    ["word1\tword2\tPOS\tRating\nold\tnew\tA\t1.5\n", "# Word 1\tWord 2\tHuman\nold\tnew\t1.5\n", "old new 1.5\n"],
)
def test_read_rated_pairs_takes_score_column_from_header_or_index(tmp_path, text):
    (tmp_path / "pairs.txt").write_text(text)
    assert read_rated_pairs(tmp_path / "pairs.txt", PairColumns(score_header="Rating")) == [WordPair("old", "new", 1.5)]


def test_read_rated_pairs_other_layout_raises_with_line_number(tmp_path):
    (tmp_path / "pairs.txt").write_text("# comment\nold\tnew\tA\t1.5\n")
    with pytest.raises(MsembError, match=r"pairs\.txt, line 2: expected the benchmark's published format"):
        read_rated_pairs(tmp_path / "pairs.txt", PairColumns())
