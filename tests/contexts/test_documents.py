import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from msemb.contexts.documents import MAX_DOCUMENT_LENGTH, SMOOTHING_WEIGHT, DocumentGroups, DocumentIndex
from msemb.corpus import DOCUMENT_END, LINE_END

DOCUMENT_STARTS = (torch.arange(600) // 6)[None]
VALID_MASK = torch.ones(1, 600, dtype=torch.bool)


def generate_contexts(senses):
    torch.manual_seed(0)
    return normalize(torch.eye(16)[senses] + 0.2 * torch.randn(*senses.shape, 16), dim=2)


def test_document_index_splits_at_document_ends_and_within_long_documents():
    token_ids = np.array([0, LINE_END, 0, DOCUMENT_END] + [0] * 2 * MAX_DOCUMENT_LENGTH, np.int32)
    positions = np.array([0, 2, 4, 100, MAX_DOCUMENT_LENGTH + 10])
    assert DocumentIndex(token_ids).find_starts(positions).tolist() == [0, 0, 3, 3, MAX_DOCUMENT_LENGTH + 3]


def test_smooth_contexts_with_one_sense_per_document_adds_the_other_contexts():
    contexts = generate_contexts(DOCUMENT_STARTS % 2)
    smoothed = DocumentGroups(DOCUMENT_STARTS, VALID_MASK).smooth_contexts(contexts)
    expected = normalize(contexts[0, 0] + SMOOTHING_WEIGHT * contexts[0, 1:6].sum(dim=0) / 6, dim=0)
    torch.testing.assert_close(smoothed[0, 0], expected)


def test_smooth_contexts_in_shuffled_text_changes_nothing():
    contexts = generate_contexts(torch.randint(2, (1, 600), generator=torch.Generator().manual_seed(0)))
    torch.testing.assert_close(DocumentGroups(DOCUMENT_STARTS, VALID_MASK).smooth_contexts(contexts), contexts)


def test_capped_mask_limits_only_an_unusually_heavy_document():
    document_starts = torch.cat([torch.zeros(300), 1 + torch.arange(300)])[None]
    mask = DocumentGroups(document_starts, VALID_MASK).sample_capped_mask(
        torch.linspace(0, 1, 300).repeat(1, 2) * 0.999
    )
    assert int(mask[0, :300].sum()) == pytest.approx(5, abs=1) and mask[0, 300:].all()
    assert DocumentGroups(DOCUMENT_STARTS // 10, VALID_MASK).sample_capped_mask(torch.rand(1, 600)).all()
