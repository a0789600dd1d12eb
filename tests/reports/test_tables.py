"""Table rendering and escaping."""

import csv
import io

import pytest

from msemb.reports.tables import FormattedNumber, Table


def build_column_table(*values):
    return Table("Title", ["word"], [[value] for value in values])


def test_to_csv_escapes_only_formulas():
    unescaped = ['a,"b"\nc', "null", "007", "日本", -0.123456789]
    text = build_column_table("=1+1", "+1", "-x", " @SUM(A1)", "\t=A1", *unescaped).to_csv().removeprefix("\ufeff")
    cells = [cell for (cell,) in csv.reader(io.StringIO(text), quoting=csv.QUOTE_NONNUMERIC)]
    assert cells == ["word", "'=1+1", "'+1", "'-x", "' @SUM(A1)", "'\t=A1", *unescaped]


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("50% & $a_b #0", r"50\% \& \$a\_b \#0"),
        ("^^5c~", r"\textasciicircum{}\textasciicircum{}5c\textasciitilde{}"),
        ("[a]\n\n*", "{[}a] {*}"),
        ("a--b", "a-{}-b"),
        (FormattedNumber("-0.5 ± 0.1"), r"-0.5 $\pm$ 0.1"),
    ],
)
def test_to_latex_escapes_special_characters(word, expected):
    assert f"\\midrule\n{expected} \\\\\n\\bottomrule" in build_column_table(word).to_latex()


def test_to_latex_multiline_title_stays_in_comment():
    assert Table("a\n\\input{x}", ["word"], []).to_latex().startswith("% a \\input{x}\n\\begin{tabular}")


def test_to_markdown_escapes_markup():
    lines = build_column_table("a|b", "<img src=x>", "[a](b)", "_a_ avg_sim").to_markdown().splitlines()[4:]
    assert lines == [r"| a\|b |", "| &lt;img src=x&gt; |", r"| \[a\](b) |", r"| \_a\_ avg_sim |"]


def test_to_markdown_without_escape_keeps_markup():
    assert build_column_table("**`a`**").to_markdown(escape=False).endswith("| **`a`** |\n")


def test_two_line_header_is_kept_only_by_to_text():
    table = Table("Title", ["rank", "scws\nlocal_sim"], [[1, 0.5], [2, None]])
    assert table.to_text() == "Title\nrank  scws\n      local_sim\n1     0.500\n2     -\n"
    assert '"rank","scws local_sim"' in table.to_csv() and "| rank | scws local_sim |" in table.to_markdown()


def test_empty_title_omits_title_line():
    table = Table.from_records("", [{"a": 1}, {"b": "x"}])
    assert table.to_text() == "a  b\n1  -\n-  x\n"
    assert table.to_markdown() == "| a | b |\n|---|---|\n| 1 | - |\n| - | x |\n"
