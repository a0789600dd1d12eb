from pathlib import Path

import pytest

from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT


@pytest.fixture
def corpus(model):
    Path("old.txt").write_text(f"{RIVER_CONTEXT}\n\n" * 20)
    Path("new.txt").write_text(f"{MONEY_CONTEXT}\n\n" * 20)
    return "corpus=[old.txt,new.txt]"


def test_compare_two_sources_prints_ranking_and_writes_files(run_command, corpus):
    output = run_command("compare", corpus, "word=bank", "out=study")
    assert output.startswith("2 groups by source, from old to new: 40 documents, 240 tokens.")
    names = ["bank.pdf", "bank.png", "changes.csv", "examples.csv", "groups.csv", "shares.csv"]
    assert sorted(path.name for path in Path("study").iterdir()) == names
    assert (
        Path("study/shares.csv")
        .read_text()
        .startswith("word,sense,name,group,occurrence_count,share,low,high\nbank,0,,old,20,")
    )
    with pytest.raises(SystemExit, match="already exists"):
        run_command("compare", corpus, "out=study")


def test_compare_without_out_writes_new_directory(run_command, corpus):
    run_command("compare", corpus)
    (path,) = Path("results").glob("*/changes.csv")
    assert path.read_text().startswith("word,js_distance,p_value,q_value,occurrence_count,rising_sense,falling_sense")


def test_compare_missing_field_writes_nothing(run_command, corpus):
    with pytest.raises(SystemExit, match="group_by=year: no document has this field"):
        run_command("compare", corpus, "group_by=year", "out=study")
    assert not Path("study").exists()
