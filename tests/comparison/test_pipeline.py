import csv
import io
import json
import tracemalloc
from collections import defaultdict
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from scipy.stats import entropy

from msemb.comparison import compare_groups
from msemb.errors import MsembError
from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT, get_trained_model


def get_shares(comparison, word="bank"):
    return {(row["group"], row["sense"]): row["share"] for row in comparison.shares if row["word"] == word}


def get_document_counts(comparison):
    return [(row["group"], row["document_count"]) for row in comparison.groups]


def make_records(*values):
    return [{"key": value, "text": RIVER_CONTEXT} for value in values]


def write_files(directory, texts_by_name):
    for name, text in texts_by_name.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, "utf-8", newline="")


def read_table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_compare_groups_any_model_matches_summed_probabilities(each_model, records):
    sums = defaultdict(float)
    for record in records:
        for line in record["text"].split("\n"):
            sums[str(record["year"] // 10 * 10)] += each_model.disambiguate("bank", line).astype(float)
    table = np.array(list(sums.values()))
    comparison = compare_groups(each_model, records, group_by="year", bin_width=10, word="bank")
    expected = {(group, sense): count / 90 for group, row in sums.items() for sense, count in enumerate(row)}
    assert get_shares(comparison) == pytest.approx(expected, abs=1e-5)
    (change,) = (row for row in comparison.changes if row["word"] == "bank")
    divergence = entropy(table.sum(axis=0), base=2) - entropy(table, base=2, axis=1).mean()
    assert change["js_distance"] == pytest.approx(divergence**0.5, abs=1e-4)
    assert change["occurrence_count"] == 360
    assert (change["rising_sense"], change["falling_sense"]) == (
        (table[-1] - table[0]).argmax(),
        (table[-1] - table[0]).argmin(),
    )


def test_compare_groups_changed_word_ranks_first_and_only_by_year(model, records):
    first = compare_groups(model, records, group_by="year", bin_width=10).changes[0]
    assert (first["word"], first["rising_sense"]) == ("bank", model.disambiguate("bank", MONEY_CONTEXT).argmax())
    assert first["q_value"] < 0.01
    assert min(row["q_value"] for row in compare_groups(model, records, group_by="party").changes) > 0.05


def test_compare_groups_every_layout_gives_equal_shares(model, records, tmp_path):
    records = [record | {"period": "new" if record["year"] >= 2000 else "old"} for record in records]
    texts = {period: [record["text"] for record in records if record["period"] == period] for period in ("old", "new")}
    write_files(tmp_path, {"all.jsonl": "".join(json.dumps(record) + "\n" for record in records)})
    write_files(tmp_path, {f"files/{period}.txt": "\n\n".join(texts[period]).replace("\n", "\r\n") for period in texts})
    write_files(
        tmp_path, {f"tree/{record['period']}/{index}.txt": record["text"] for index, record in enumerate(records)}
    )
    with (tmp_path / "all.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["Period ", "text"], *([r["period"], r["text"]] for r in records)])
    expected = compare_groups(model, records, group_by="period")
    for corpus, group_by in [
        (tmp_path / "all.jsonl", "period"),
        (tmp_path / "all.csv", "period"),
        (tmp_path / "files", "file"),
        (tmp_path / "tree", "directory"),
        ([tmp_path / "tree/new", tmp_path / "tree/old"], None),
        ({"new": texts["new"], "old": iter(texts["old"])}, "source"),
        ({"new": io.StringIO("\n\n".join(texts["new"])), "old": io.StringIO("\n\n".join(texts["old"]))}, None),
        (({"meta": {"period": record["period"]}, "text": record["text"]} for record in records), "meta.period"),
    ]:
        comparison = compare_groups(model, corpus, group_by=group_by)
        assert comparison.groups == expected.groups
        assert get_shares(comparison) == pytest.approx(get_shares(expected), abs=1e-6)


def test_compare_groups_sources_keep_given_order(model, tmp_path):
    write_files(tmp_path, {"z.txt": RIVER_CONTEXT, "a.txt": MONEY_CONTEXT})
    comparison = compare_groups(model, [tmp_path / "z.txt", tmp_path / "a.txt"])
    assert get_document_counts(comparison) == [("z", 1), ("a", 1)]
    assert comparison.changes[0]["falling_sense"] == model.disambiguate("bank", RIVER_CONTEXT).argmax()


def test_compare_groups_field_named_source_is_used_for_one_corpus(model):
    records = [{"source": name, "text": RIVER_CONTEXT} for name in ("bbc", "cnn")]
    assert get_document_counts(compare_groups(model, records, group_by="source")) == [("bbc", 1), ("cnn", 1)]


def test_compare_groups_one_document_per_group_resamples_passages(model, records):
    corpus = {"old": ["\n".join(r["text"] for r in records[:60])], "new": ["\n".join(r["text"] for r in records[60:])]}
    comparison = compare_groups(model, corpus)
    assert comparison.changes[0]["q_value"] < 0.01
    assert "passages of" in comparison.notes[0]
    assert compare_groups(model, corpus, resample="document").changes[0]["p_value"] == 1


def test_compare_groups_repeated_uses_in_few_documents_are_not_significant(model):
    contexts = {"a": [RIVER_CONTEXT, RIVER_CONTEXT, MONEY_CONTEXT], "b": [RIVER_CONTEXT, MONEY_CONTEXT, MONEY_CONTEXT]}
    comparison = compare_groups(model, {key: ["\n".join([text] * 200) for text in contexts[key]] for key in contexts})
    assert comparison.changes[0]["p_value"] > 0.5
    assert all(row["high"] - row["low"] > 0.5 for row in comparison.shares if row["word"] == "bank")


@pytest.mark.parametrize(
    ("values", "bin_width", "expected"),
    [
        ([1990, "1990", 1990.0, " 1990 ", 200], None, [("200", 1), ("1990", 4)]),
        ([1989, 1990, "1999.0", -1], 10, [("-10", 1), ("1980", 1), ("1990", 2)]),
        ([0.3, 0.29, 0.35], 0.1, [("0.2", 1), ("0.3", 2)]),
        (["1989-12-31T23:00:00Z", "3/4/1990", "May 5, 1999", date(1991, 1, 1)], 10, [("1980", 1), ("1990", 3)]),
        (["2020-01-31", "2020/1/5", "2019-12", "3/4/2020"], "month", [("2019-12", 1), ("2020-01", 2), ("unknown", 1)]),
        ([20200401, "2020-03-31"], "quarter", [("2020-Q1", 1), ("2020-Q2", 1)]),
        ([1980, 1990, None, "", float("nan"), "soon"], 10, [("1980", 1), ("1990", 1), ("unknown", 4)]),
        (["NA", "US", "caf\xe9", "cafe\u0301", "  "], None, [("caf\xe9", 2), ("NA", 1), ("US", 1), ("unknown", 1)]),
        (["part10", "part9", True], None, [("part9", 1), ("part10", 1), ("true", 1)]),
    ],
)
def test_compare_groups_values_form_expected_groups(model, values, bin_width, expected):
    comparison = compare_groups(model, make_records(*values), group_by="key", bin_width=bin_width)
    assert get_document_counts(comparison) == expected


def test_compare_groups_unknown_group_is_counted_but_not_ranked(model, records):
    expected = compare_groups(model, records, group_by="year", bin_width=10).changes[0]
    comparison = compare_groups(model, [{"text": RIVER_CONTEXT}] * 7 + records, group_by="year", bin_width=10)
    assert comparison.changes[0]["js_distance"] == pytest.approx(expected["js_distance"])
    assert comparison.changes[0]["rising_sense"] == expected["rising_sense"]
    assert {row["occurrence_count"] for row in comparison.shares if row["word"] == "bank"} == {90, 7}
    assert "'unknown' has 7 documents" in comparison.notes[0]


@pytest.mark.parametrize(
    ("corpus", "settings", "message"),
    [
        (make_records(1, 2), {"group_by": "year"}, 'no document has this field.*"key"'),
        (make_records(1, 2), {}, 'group_by is not set.*"key"'),
        (make_records(1, 1, None), {"group_by": "key"}, "only one group, '1'"),
        (make_records(1, 2), {"group_by": "key", "bin_width": 10}, "smaller bin_width"),
        (make_records("a", "b"), {"group_by": "key", "bin_width": 10}, "no document has a number.*line 1.*'a'"),
        (
            make_records(1601011200000, 1501011200000),
            {"group_by": "key", "bin_width": "year"},
            "no document has a year",
        ),
        (make_records(1, 2), {"group_by": "key", "bin_width": 0}, "bin_width=0: expected a positive"),
        (make_records(*range(1001)), {"group_by": "key"}, "more than 1,000 groups"),
        (make_records({"year": 1}), {"group_by": "key"}, '"key.year"'),
        (make_records(1, 2), {"group_by": "key", "word": "bnak"}, "not in the vocabulary"),
        ({"a": [RIVER_CONTEXT], "b": [MONEY_CONTEXT], "c": []}, {}, "'c' has no text"),
        ({"a": ["one two"], "b": ["three four"]}, {}, "no word that has several senses"),
        (None, {"group_by": "file"}, "only one group"),
    ],
)
def test_compare_groups_bad_input_raises(model, corpus, settings, message):
    with pytest.raises(MsembError, match=message):
        compare_groups(model, corpus, **settings)


def test_compare_groups_single_sense_model_raises(small_train_settings, records):
    with pytest.raises(MsembError, match="nothing to compare"):
        compare_groups(get_trained_model(small_train_settings, "skipgram"), records, group_by="year")


def test_compare_groups_examples_are_occurrences_of_their_group_and_sense(model, records):
    examples = compare_groups(model, records, group_by="year", bin_width=20, word="bank", examples=2).examples
    assert len(examples) == 2 * 2 * len(model.disambiguate("bank", RIVER_CONTEXT))
    for row in examples:
        record = records[row["line"] - 1]
        assert row["context"].replace("<b>bank</b>", "bank") in record["text"].split("\n")
        assert (row["group"], row["sense"]) == (
            str(record["year"] // 20 * 20),
            model.disambiguate("bank", row["context"]).argmax(),
        )
        assert f"year={record['year']}" in row["fields"]


def test_compare_groups_small_runs_and_pooled_documents_give_equal_shares(model, records, monkeypatch):
    expected = get_shares(compare_groups(model, records * 5, group_by="party"))
    monkeypatch.setattr("msemb.comparison.counting.CHUNK_SIZE", 500)
    monkeypatch.setattr("msemb.comparison.occurrence_store._RUN_LENGTH", 200)
    monkeypatch.setattr("msemb.comparison.units.MAX_UNITS", 10)
    assert get_shares(compare_groups(model, records * 5, group_by="party")) == pytest.approx(expected, abs=1e-6)


def test_compare_groups_longer_corpus_uses_no_more_memory(model, records, monkeypatch):
    monkeypatch.setattr("msemb.comparison.counting.CHUNK_SIZE", 20_000)
    monkeypatch.setattr("msemb.comparison.occurrence_store._RUN_LENGTH", 4000)
    monkeypatch.setattr("msemb.comparison.units.MAX_UNITS", 200)
    peaks = []
    for copy_count in (1, 5, 25):
        tracemalloc.start()
        compare_groups(model, (record for _ in range(copy_count) for record in records), group_by="party")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_save_user_text_stays_text_and_inputs_are_kept(model, records, tmp_path):
    names = ["=1+1 $x^$", *[None] * (len(model.disambiguate("bank", RIVER_CONTEXT)) - 1)]
    model = replace(model, lexicon=model.lexicon.replace_sense_names({model.word_to_id["bank"]: names}))
    records = [record | {"party": f"@{record['party']} $^$\x1b"} for record in records]
    comparison = compare_groups(model, records, group_by="party", word=["bank", "zsport"], out=tmp_path)
    first_row = read_table(tmp_path / "shares.csv")[0]
    assert (first_row["word"], first_row["name"], first_row["group"]) == ("bank", " =1+1 $x^$", " @left $^$\x1b")
    assert "=1+1" in repr(comparison) and "\x1b" not in repr(comparison)
    assert read_table(tmp_path / "changes.csv")[-1]["word"] == "zsport"
    assert (tmp_path / "bank.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(MsembError, match="already exists"):
        comparison.save(tmp_path)
    with pytest.raises(MsembError, match="is an input"):
        compare_groups(
            model,
            tmp_path / "examples.csv",
            text_field="context",
            group_by="group",
            word="bank",
            out=tmp_path,
            overwrite=True,
        )


def test_plot_ordered_groups_gives_lines_and_others_bars(model, records):
    comparison = compare_groups(model, records, group_by="year", bin_width=10)
    line = comparison.plot("bank").axes[0].lines[0]
    assert line.get_xydata().tolist() == [
        [year, get_shares(comparison)[str(year), 0]] for year in range(1980, 2020, 10)
    ]
    comparison = compare_groups(model, records, group_by="party")
    widths = [bar.get_width() for bar in comparison.plot("bank").axes[0].patches]
    assert widths == [get_shares(comparison)[party, 0] for party in ("left", "right")]


def test_compare_groups_one_use_in_first_group_does_not_set_direction(model):
    corpus = {"1940": [MONEY_CONTEXT], "1950": [RIVER_CONTEXT] * 5, "1960": [MONEY_CONTEXT] * 5}
    change = compare_groups(model, corpus).changes[0]
    assert change["rising_sense"] == model.disambiguate("bank", MONEY_CONTEXT).argmax()


def test_format_summary_lists_only_significant_changes_and_ordered_ranges(model, records):
    by_year = str(compare_groups(model, records, group_by="year", bin_width=10))
    assert "4 groups by year, from 1980 to 2010:" in by_year and "\nbank " in by_year
    by_party = str(compare_groups(model, records, group_by="party"))
    assert "2 groups by party, in alphabetical order:" in by_party and "rising sense" not in by_party


def test_compare_groups_training_corpus_without_group_by_lists_alternatives(model):
    with pytest.raises(MsembError, match=r"group_by is not set; set group_by= to .*corpus=\[a,b\]"):
        compare_groups(model)
