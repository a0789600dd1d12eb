"""`msemb evaluate` from the command line."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "arguments",
    [["columns={word1:left,word2:right,score:4}"], ["columns=word1:left", "columns=word2:right", "columns=score:4"]],
    ids=["quoted", "expanded by the shell"],
)
def test_evaluate_columns_selects_roles(run_command, arguments):
    Path("vectors.txt").write_text("a 1 0\nb 1 1\nc 0 1\nd 9 1\n")
    Path("pairs.csv").write_text("left,right,sd,votes\na,c,3,1\na,b,2,5\na,d,1,9\n")
    output = run_command("evaluate", "ckpt=vectors.txt", "benchmarks=pairs.csv", "bootstrap=0", *arguments)
    assert "3 of 3  1.000" in output
