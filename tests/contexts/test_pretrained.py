"""The transformer backend, against direct calls of `transformers` on one text at a time."""

import json
import random
import shutil
import sys

import pytest
import torch

from msemb.contexts.pretrained import crop_words, load_transformer, resolve_model
from msemb.contexts.pretrained.int8 import Int8Linear, is_int8_supported
from msemb.contexts.pretrained.sequences import build_sequences
from msemb.errors import MsembError
from tests.tiny_transformer import save_tiny_transformer

transformers = pytest.importorskip("transformers")

WORDS = ["the", "bank", "river", "money", "of"]
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return save_tiny_transformer(tmp_path_factory.mktemp("transformer"), WORDS)


@pytest.fixture
def copied_directory(directory, tmp_path):
    return shutil.copytree(directory, tmp_path / "copy")


def run_reference(directory, text):
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    network = transformers.AutoModelForMaskedLM.from_pretrained(directory)
    with torch.no_grad():
        return network(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)


@pytest.mark.parametrize("layers", [[-4, -3, -2, -1], [2], [0], [1, -2]])
@pytest.mark.parametrize("with_head", [False, True])
def test_encode_targets_padded_batch_matches_reference(directory, layers, with_head):
    # The text, the target's characters, and its subwords after [CLS].
    cases = [("the Bank", (4, 8), (2, 3)), ("the banks of the river.", (4, 9), (2, 4)), ("the Bank", (0, 3), (1, 2))]
    model = load_transformer(str(directory), layers=layers, with_head=with_head, device=CPU)
    encodings = model.encode_targets([case[0] for case in cases], [case[1] for case in cases], top_k=3 * with_head)
    for row, (text, _, (start, end)) in enumerate(cases):
        reference = run_reference(directory, text)
        expected = torch.cat([reference.hidden_states[layer][0, start:end] for layer in layers]).mean(0)
        torch.testing.assert_close(encodings.states[row], expected, atol=1e-4, rtol=0)
        logits, token_ids = reference.logits[0, start].topk(3 * with_head)
        torch.testing.assert_close(encodings.top_logits[row], logits, atol=1e-4, rtol=0)
        assert encodings.top_ids[row].tolist() == token_ids.tolist()


def test_encode_targets_candidate_ids_restrict_predictions(directory):
    model = load_transformer(str(directory), with_head=True, device=CPU)
    logits = run_reference(directory, "the bank").logits[0, 2]
    encodings = model.encode_targets(["the bank"], [(4, 8)], top_k=5, candidate_ids=[7, 9, 8])
    assert encodings.top_ids[0].tolist() == sorted([7, 8, 9], key=lambda token_id: -logits[token_id])


def test_load_transformer_early_layer_omits_later_layers(directory):
    assert len(load_transformer(str(directory), layers=[2], device=CPU)._network.encoder.layer) == 2


def test_embed_targets_span_without_subword_returns_zeros(directory):
    model = load_transformer(str(directory), device=CPU)
    states = model.embed_targets(["", "the  bank", " ", "bank"], [(0, 0), (3, 5), (0, 1), (0, 4)])
    assert states.any(axis=1).tolist() == [False, False, False, True]
    assert model.embed_targets([], []).shape == (0, 16)


def test_embed_targets_long_text_uses_window_around_target(directory):
    model = load_transformer(str(directory), device=CPU)
    middle = "the " * 40 + "bank" + " of" * 40
    texts = ["river " * 99 + middle + " river" * 99, "money " * 99 + middle + " money" * 99, "of " * 99 + "bank"]
    first, second, last = model.embed_targets(texts, [(text.index("bank"), text.index("bank") + 4) for text in texts])
    assert first == pytest.approx(second, abs=1e-5)
    expected = torch.stack(run_reference(directory, "of " * 29 + "bank").hidden_states[1:])[:, 0, 30].mean(0)
    assert last == pytest.approx(expected.numpy(), abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_build_sequences_random_text_locates_each_target_with_context(directory, seed):
    rng, tokenizer = random.Random(seed), transformers.AutoTokenizer.from_pretrained(directory)
    words = rng.choices([*WORDS, "banks", "xyz"], k=rng.choice([5, 20, 200]))
    starts = [sum(len(word) + 1 for word in words[:index]) for index in range(len(words))]
    spans = [(start, start + len(word)) for start, word in zip(starts, words, strict=True)]
    sequences = build_sequences(tokenizer, [" ".join(words)] * len(words), spans, max_length=32)
    assert len(sequences) <= 1 + len(tokenizer.tokenize(" ".join(words))) // 15
    assert sorted(target.row for sequence in sequences for target in sequence.targets) == list(range(len(words)))
    for token_ids, targets in sequences:
        assert len(token_ids) <= 32
        assert (token_ids[0], token_ids[-1]) == (tokenizer.cls_token_id, tokenizer.sep_token_id)
        for row, start, end in targets:
            assert tokenizer.decode(token_ids[start:end]) == words[row]
            assert start - 1 >= min(row, 7)
            assert len(token_ids) - 1 - end >= min(len(words) - 1 - row, 5)


def test_get_whole_words_wordpiece_excludes_continuations_and_special_tokens(directory):
    words = set(load_transformer(str(directory), device=CPU).get_whole_words().values())
    assert words == {*WORDS, *"abcdefghijklmnopqrstuvwxyz.,"}


@pytest.mark.parametrize(
    ("word_count", "expected"),
    [(0, "(bank),"), (1, "b\n(bank), c"), (2, "a  b\n(bank), c d"), (9, "a  b\n(bank), c d e")],
)
def test_crop_words_attached_punctuation_is_not_counted(word_count, expected):
    text, start, end = crop_words(" a  b\n(bank), c d e ", 7, 11, word_count)
    assert (text, text[start:end]) == (expected, "bank")


def test_resolve_model_missing_extra_names_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(MsembError, match=r"pip install '\.\[transformers\]'"):
        resolve_model("owner/model")


def test_resolve_model_offline_without_cache_names_cause(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(MsembError, match="not in the local cache, and the Hugging Face Hub is unreachable"):
        resolve_model("owner/model")


def test_load_transformer_offline_with_cache_records_commit_hash(monkeypatch, tmp_path, directory):
    repository, commit_hash = tmp_path / "models--owner--model", "a" * 40
    shutil.copytree(directory, repository / "snapshots" / commit_hash)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit_hash)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert load_transformer("owner/model", device=CPU).revision == commit_hash


def test_resolve_model_huge_hub_timeout_is_capped_to_the_limit_of_poll(monkeypatch, tmp_path):
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    with pytest.raises(MsembError, match="no such directory"):
        resolve_model(str(tmp_path / "absent"))
    assert 86_400 < constants.HF_HUB_ETAG_TIMEOUT < 2**31 / 1000


def test_resolve_model_absent_directory_names_cause(tmp_path):
    with pytest.raises(MsembError, match="no such directory"):
        resolve_model(str(tmp_path / "absent"))


def test_load_transformer_layer_out_of_range_names_layer_count(directory):
    with pytest.raises(MsembError, match=r"has 4 layers.*found \[5\]"):
        load_transformer(str(directory), layers=[5])


def test_load_transformer_pickled_weights_are_rejected(copied_directory):
    torch.save(
        transformers.AutoModel.from_pretrained(copied_directory).state_dict(), copied_directory / "pytorch_model.bin"
    )
    (copied_directory / "model.safetensors").unlink()
    with pytest.raises(MsembError, match="only safetensors"):
        load_transformer(str(copied_directory))


def test_load_transformer_custom_code_is_not_imported(copied_directory):
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    (copied_directory / "config.json").write_text(json.dumps(config))
    (copied_directory / "custom.py").write_text("raise AssertionError('imported')")
    with pytest.raises(MsembError, match="no custom code"):
        load_transformer(str(copied_directory))


def test_load_transformer_absent_head_is_rejected(copied_directory):
    transformers.AutoModel.from_pretrained(copied_directory).save_pretrained(copied_directory)
    with pytest.raises(MsembError, match="masked language model with its head"):
        load_transformer(str(copied_directory), with_head=True)


def test_load_transformer_absent_tokenizer_is_rejected(copied_directory):
    for path in [*copied_directory.glob("tokenizer*"), *copied_directory.glob("vocab*")]:
        path.unlink()
    with pytest.raises(MsembError, match="tokenizer"):
        load_transformer(str(copied_directory))


def test_load_transformer_quantized_approximates_float_states(directory):
    exact, quantized = (
        load_transformer(str(directory), device=CPU, quantize=quantize).encode_targets(["the bank"], [(4, 8)]).states
        for quantize in (False, True)
    )
    assert torch.cosine_similarity(exact, quantized).item() > 0.99
    assert torch.equal(exact, quantized) != is_int8_supported(CPU)


@pytest.mark.skipif(not is_int8_supported(CPU), reason="requires an x86 CPU")
@pytest.mark.parametrize("seed", range(3))
def test_int8_linear_rows_of_any_magnitude_match_float_and_are_independent(seed):
    torch.manual_seed(seed)
    linear = torch.nn.Linear(64, 32).requires_grad_(False)
    inputs = torch.randn(6, 64) * torch.tensor([0, 1e-2, 1, 1, 1, 1e4])[:, None]
    linear.weight[0], inputs[2] = 1, 1  # The largest products, which would saturate int16.
    outputs = Int8Linear(linear)(inputs)
    assert ((outputs - linear(inputs)).norm(dim=1) <= 0.03 * (linear(inputs) - linear.bias).norm(dim=1)).all()
    assert torch.equal(Int8Linear(linear)(inputs[3:4]), outputs[3:4])


@pytest.mark.parametrize("model_type", ["distilbert", "roberta", "electra", "mpnet", "albert"])
def test_encode_targets_other_architecture_matches_reference(copied_directory, model_type):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.AutoConfig.for_model(model_type, vocab_size=64, hidden_dim=16, **sizes)
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(copied_directory)
    model = load_transformer(str(copied_directory), layers=[-1], with_head=True, device=CPU)
    encodings = model.encode_targets(["bank", "the banks of the river"], [(0, 4), (4, 9)], top_k=3)
    network = transformers.AutoModelForMaskedLM.from_pretrained(copied_directory).requires_grad_(False)
    reference = network(torch.tensor([model.tokenizer.encode("the banks of the river")]), output_hidden_states=True)
    torch.testing.assert_close(encodings.states[1], reference.hidden_states[-1][0, 2:4].mean(0), atol=1e-4, rtol=0)
    torch.testing.assert_close(encodings.top_logits[1], reference.logits[0, 2].topk(3).values, atol=1e-4, rtol=0)
