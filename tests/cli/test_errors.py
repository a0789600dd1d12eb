"""Error reporting of `msemb senses`, `edit`, `tag` and `export`."""

import re

import pytest


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["senses", "word=[bank,bnak]", "out=x"], "", "did you mean 'bank'"),
        (["senses", "word=null"], "", "'null' is not in the vocabulary"),
        (["senses", "bank"], "", "not key=value"),
        (["senses", "ckpt=nowhere"], "", "no such checkpoint"),
        (["senses", "word=bank", "sample=5", "out=x.xlsx"], "", ".xlsx is not supported; use .csv"),
        (["senses", "word=bank", "out=x.csv"], "", "add sample=100"),
        (["edit", "word=bank", "merge=0,1"], "", "as in merge=[0,2]"),
        (["tag", "input=nowhere.txt"], "", "no such file"),
        (["tag", "out=x"], '{"text": "a"}\n{"text": \n', "line 2: expected one JSON object"),
        (["tag", "out=x"], '{"body": "a"}', 'text_field= to one of "body"'),
        (["tag", "out=x"], '{"text": "a", "tokens": 3}', "set out_field="),
        (["tag", "--input", "x"], "", "without dashes, as input=VALUE"),
        (["tag", "--model", "x"], "", "'--model' is not key=value"),
        (["tag", "format=xml"], "", "expected one of auto, text, jsonl"),
        (["export"], "", "out=vectors.txt"),
        (["export", "out=x", "format=mssg", "vectors=global"], "", "requires both"),
    ],
)
def test_command_invalid_input_exits_with_message_and_writes_nothing(run_command, tmp_path, arguments, stdin, message):
    with pytest.raises(SystemExit, match=f"^error: .*{re.escape(message)}"):
        run_command(*arguments, stdin=stdin)
    assert not list(tmp_path.iterdir())
