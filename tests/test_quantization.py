import pytest
import torch
from torch.nn.functional import embedding, embedding_bag, normalize

from msemb.quantization import quantize_rows, split_for_scan

IDS = torch.tensor([[4, 0, 4], [9, 2, 0]])


def test_quantize_rows_rounds_to_the_nearest_multiple_of_the_row_scale():
    table = quantize_rows(torch.tensor([[254.0, -100.9, 3.1], [0, 0, 0]]))
    assert table.codes.tolist() == [[127, -50, 2], [0, 0, 0]] and table.tolist() == [[254, -100, 4], [0, 0, 0]]


@pytest.mark.parametrize(
    "operation",
    [
        lambda table: table[3],
        lambda table: table[IDS],
        lambda table: table[3, None],
        lambda table: table[2:5, 1],
        lambda table: embedding(IDS, table),
        lambda table: embedding_bag(IDS, table, per_sample_weights=IDS / 2, mode="sum"),
        lambda table: torch.cat([torch.from_numpy(block.numpy()) for block in split_for_scan(table)]),
        lambda table: table.flatten(),
        lambda table: normalize(table, dim=1),
        lambda table: table[:2] @ table.T,
        lambda table: table.double(),
    ],
)
def test_quantized_tensor_operation_matches_dense_tensor(operation):
    table = quantize_rows(torch.randn(5000, 7, generator=torch.Generator().manual_seed(0)))
    result = operation(table)
    assert type(result) is torch.Tensor
    torch.testing.assert_close(result, operation(table.codes * table.scales))


def test_quantized_tensor_in_place_operation_raises():
    with pytest.raises(TypeError, match="can't modify"):
        quantize_rows(torch.ones(2, 2)).mul_(2)
