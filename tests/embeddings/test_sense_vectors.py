import numpy as np
import pytest

from msemb.embeddings import SenseVectors


@pytest.mark.parametrize(
    ("context", "expected_sides", "expected_text"),
    [
        ("Ariver, zzz <b>Banks</b>. Briver", ("ariver", "briver"), ("Ariver, zzz Banks. Briver", 12, 17)),
        ("Ariver (BANK) bank", ("ariver", "bank"), ("Ariver (BANK) bank", 8, 12)),
        (["New York", "Bank", "ariver"], ("", "ariver"), ("New York Bank ariver", 9, 13)),
        ("ariver zzz briver criver", ("ariver", "briver criver"), ("ariver zzz bank briver criver", 11, 15)),
        ("", ("", ""), ("bank ", 0, 4)),
    ],
)
def test_locate_target_returns_word_ids_and_raw_span(model, context, expected_sides, expected_text):
    target = model.locate_target(model.find_word_id("bank"), context)
    assert [target.left_ids, target.right_ids] == list(map(model.encode_text, expected_sides))
    assert model.build_context_batch([target]).read_texts() == [expected_text]


@pytest.mark.parametrize("is_shared", [False, True])
def test_from_arrays_same_array_shares_global_vectors(is_shared):
    vectors = np.eye(2, dtype=np.float32)
    imported = SenseVectors.from_arrays(
        ["a", "b"],
        name="arrays",
        word_vectors=vectors,
        global_vectors=vectors if is_shared else vectors.copy(),
        stored_sense_counts=np.zeros(2, np.int64),
        sense_vectors=vectors[:0],
    )
    assert imported.is_imported and imported.lexicon.shares_global_vectors == is_shared
