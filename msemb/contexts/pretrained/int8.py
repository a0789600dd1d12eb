"""int8 inference for a transformer's linear layers, on x86 CPUs."""

import torch
from torch import Tensor, nn

MAX_WEIGHT = 63
"""Without VNNI, oneDNN adds pairs of uint8 * int8 products in int16, which larger weights would saturate."""
MAX_INPUT, INPUT_ZERO_POINT = 127, 128


class Int8Linear(nn.Module):
    """A linear layer with one scale per output channel and one per input row.

    torch's dynamic quantization has one scale per batch, so a token's output would depend on the other texts.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self._scales = _compute_row_scales(weight, MAX_WEIGHT)[:, 0]
        self._zero_points = torch.zeros(len(weight), dtype=torch.int64)
        self._weight = torch.ops.onednn.qlinear_prepack((weight / self._scales[:, None]).round_().char(), None)
        self._bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        scales = _compute_row_scales(inputs, MAX_INPUT)
        # The conversion truncates, so adding 0.5 rounds to nearest.
        quantized = torch.addcmul(torch.tensor(INPUT_ZERO_POINT + 0.5), inputs, scales.reciprocal()).byte()
        operands = (quantized, 1.0, INPUT_ZERO_POINT, self._weight, self._scales, self._zero_points, None)
        products = torch.ops.onednn.qlinear_pointwise(*operands, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(self._bias, products, scales, out=products)


def is_int8_supported(device: torch.device) -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


def quantize_linear_layers(network: nn.Module) -> None:
    """Replace each `nn.Linear` in `network` with an `Int8Linear`."""
    for name, module in list(network.named_modules()):
        if type(module) is nn.Linear:
            network.set_submodule(name, Int8Linear(module))


def _compute_row_scales(values: Tensor, max_integer: int) -> Tensor:
    magnitudes = torch.maximum(values.amax(dim=-1, keepdim=True), -values.amin(dim=-1, keepdim=True))
    return magnitudes.clamp(min=1e-12) / max_integer
