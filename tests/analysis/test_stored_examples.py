import json

import torch

from msemb.analysis.stored_examples import pack_examples, unpack_examples


def test_unpack_examples_format_1_row_maps_to_fields():
    fragment = json.dumps([[["/texts/a.txt", 3, "the ", "Bank", " of", 0.5, "a.txt, line 3"]], []]).encode()
    tensors = {
        "examples.text": torch.tensor(list(fragment), dtype=torch.uint8),
        "examples.ends": torch.tensor([0, len(fragment)]),
    }
    (example,), () = unpack_examples(tensors, 1)
    assert (example.file, example.line, example.marked) == ("/texts/a.txt", 3, "the <b>Bank</b> of")
    assert (example.probability, example.location) == (0.5, "a.txt, line 3")
    assert unpack_examples(tensors, 0) == unpack_examples({}, 0) == []


def test_pack_examples_round_trips_under_format_1_keys(model):
    tensors = pack_examples(model, model.corpus)
    assert list(tensors) == ["examples.text", "examples.ends"]
    for sense, examples in enumerate(unpack_examples(tensors, model.find_word_id("bank"))):
        assert [model.disambiguate("bank", example.marked).argmax() for example in examples] == [sense] * 3
