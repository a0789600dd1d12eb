import random
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch

from msemb.corpus import Tokenizer, chunking
from msemb.tagging import protected_spans
from msemb.tagging.batches import TextBatch
from msemb.tagging.marked_text import SenseMarker

ADDRESSES = [
    "https://example.org/bank/page?bank=1&river=2#bank",
    "HTTP://BANK/page",
    "www.Bank.Example/bank",
    "my-bank.co.uk",
    "example.org:8080/bank",
    "10.0.0.1/bank",
    "https://ru.example.org/wiki/Банк_(река)",
    "bob@mail.example.org",
    "o'bank+river-bank.x@bank-mail.org",
    "mailto:bank@example.org?subject=bank",
]
NUMBERS = ["3.14", "1,000.50", "12:30", "1/2", "2020-01-05", "1e-5", "1\u202f000", "1'000", "٣٫١٤"]


def mark_every_token(text, tokenizer, chunk_size=1000):
    """Return `text` as `tag` writes it with a model in which every token is a polysemous word."""
    model = SimpleNamespace(
        tokenizer=tokenizer,
        split_text=tokenizer.split,
        convert_tokens_to_ids=lambda tokens: [0] * len(tokens),
        words=["word"],
        lexicon=SimpleNamespace(is_polysemous=torch.tensor([True])),
    )
    chunks = (text[start : start + chunk_size] for start in range(0, len(text), chunk_size))
    blocks, marker = (
        chunking.iter_blocks(chunks, tokenizer, "text"),
        SenseMarker(model, marks_all=False, writes_names=False),
    )
    return "".join(marked for block in blocks for marked in marker.mark_texts(TextBatch(model, block.splitlines(True))))


parametrize_kinds = pytest.mark.parametrize("kind", ["words", "words_v1", "whitespace"])


@parametrize_kinds
def test_mark_texts_address_stays_unmarked(kind):
    for address in ADDRESSES:
        marked = mark_every_token(f"é bank\n\n{address} bank <{address}>", Tokenizer(kind))
        assert marked == f"é#0 bank#0\n\n{address} bank#0 <{address}>"


@parametrize_kinds
def test_mark_texts_number_is_marked_only_as_one_token(kind):
    for number in NUMBERS:
        suffix = "#0" if len(Tokenizer(kind).tokenize(number)) == 1 else ""
        assert mark_every_token(f"é {number} 7", Tokenizer(kind)) == f"é#0 {number}{suffix} 7#0"


@parametrize_kinds
def test_mark_texts_block_boundary_does_not_change_marks(kind):
    text = " bank ".join(ADDRESSES + NUMBERS)
    expected = mark_every_token(text, Tokenizer(kind))
    with patch.object(chunking, "_MAX_UNSPLIT_LINE_LENGTH", 60):
        for chunk_size in range(1, 40, 3):
            assert mark_every_token(text, Tokenizer(kind), chunk_size) == expected


def test_mark_texts_prose_is_marked():
    marked = mark_every_token("I won't e-mail the bank's and/or IL-2, @bank: 7.", Tokenizer())
    assert marked == "I#0 won't#0 e#0-mail#0 the#0 bank#0's#0 and#0/or#0 IL#0-2#0, @bank#0: 7#0."


def test_find_protected_spans_random_text_matches_full_search():
    rng = random.Random(0)
    pieces = [*"a1é ..,:/@-+e'(\xa0", "://", "www", "org", "mailto:", "localhost", "1.2.3.4"]
    for _ in range(5000):
        text = "".join(rng.choices(pieces, k=8))
        spans = protected_spans.find_protected_spans(text)
        expected = [match.span() for match in protected_spans._PROTECTED_PATTERN.finditer(text)]
        assert list(zip(spans.starts, spans.ends, strict=True)) == expected, ascii(text)
