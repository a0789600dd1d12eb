import numpy as np
import pytest
import torch

from msemb import MsembError
from msemb.contexts.batch import ContextBatch, TargetText
from msemb.contexts.sampling import NO_POSITION
from msemb.contexts.stream import TokenStream
from msemb.contexts.windows import NO_WORD
from msemb.corpus import Tokenizer, read_corpus


def test_from_sides_truncates_and_pads_around_the_target():
    batch = ContextBatch.from_sides([([1, 2, 3], [4]), ([], [5, 6, 7]), ([], [])], width=2)
    assert batch.word_ids.tolist() == [[2, 3, 4, NO_WORD], [NO_WORD, NO_WORD, 5, 6], [NO_WORD] * 4]
    assert batch.has_context.tolist() == [True, True, False]


def test_row_selection_reads_only_the_requested_texts():
    requests = []

    def read_texts(rows):
        requests.append(list(rows))
        return [TargetText(str(row), 0, 1) for row in rows]

    batch = ContextBatch(torch.arange(12).view(6, 2), read_texts)
    selected = batch[torch.tensor([5, 0, 3, 1])].to(torch.device("cpu")).split(2)[1]
    assert selected.word_ids.tolist() == [[6, 7], [2, 3]] and not requests
    assert [target.text for target in selected.read_texts()] == ["3", "1"]
    assert requests == [[3, 1]]


def test_read_texts_without_a_reader_raises():
    with pytest.raises(MsembError, match="requires raw text"):
        ContextBatch(torch.zeros(1, 2, dtype=torch.long)).read_texts()


def test_stream_contexts_give_original_text_and_target_span():
    corpus = read_corpus(["The BANK, closed!", "A river Bank?"], Tokenizer())
    words = corpus.vocabulary(1)[0]
    positions = np.array([*corpus.occurrences(words.index("bank"))[::-1], NO_POSITION])
    batch = TokenStream(np.asarray(corpus.ids), len(words), corpus).read_contexts(positions, width=3)
    assert batch.read_texts() == [("A river Bank?", 8, 12), ("The BANK, closed!", 4, 8), ("", 0, 0)]
    assert batch.has_context.tolist() == [True, True, False]
