"""Loading of a pretrained transformer from the Hugging Face Hub or a directory. No remote code or pickle is run."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import torch

from msemb.contexts.pretrained.int8 import is_int8_supported, quantize_linear_layers
from msemb.contexts.pretrained.transformer import POST_NORM_MODEL_TYPES, PretrainedTransformer
from msemb.devices import resolve_device
from msemb.errors import MsembError

DEFAULT_LAYERS = (-4, -3, -2, -1)
MAX_TIMEOUT_SECONDS = (2**31 - 1) // 1000
"""The limit of poll(). With a larger `HF_HUB_ETAG_TIMEOUT`, new connections intermittently raise OverflowError."""
INSTALL_HINT = "in msemb's checkout, run pip install '.[transformers]'"


class ModelSource(NamedTuple):
    """A model whose configuration is available locally."""

    name: str
    """A Hub name or a directory."""
    revision: str | None
    """The Hub's commit hash; None for a directory."""
    config: Any

    def resolve_layers(self, layers: Sequence[int] | None) -> list[int]:
        """Return `layers` as non-negative indices of hidden states. None selects the last 4 layers."""
        layer_count = self.config.num_hidden_layers
        if layers is None:
            layers = DEFAULT_LAYERS[-layer_count:]
        if not layers or not all(-layer_count - 1 <= layer <= layer_count for layer in layers):
            raise MsembError(
                f"{self.name} has {layer_count} layers: expected layer indices from 0 (the embeddings) to "
                f"{layer_count}, or negative ones from -1 (the last layer), found {list(layers)}"
            )
        return [layer % (layer_count + 1) for layer in layers]


def resolve_model(name: str, revision: str | None = None) -> ModelSource:
    """Read the configuration of the Hub model or directory `name`, without loading its weights."""
    transformers = _import_transformers(name)
    if (directory := Path(name).expanduser()).is_dir():
        name, revision = str(directory), None
        if not (directory / "config.json").is_file():
            raise MsembError(f"{name}: expected a Hugging Face model directory, but it has no config.json")
    else:
        revision = _resolve_commit_hash(name, revision)
    with _translate_errors(name):
        config = transformers.AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
    if config.is_encoder_decoder or not hasattr(config, "num_hidden_layers"):
        raise MsembError(f"{name}: expected a text encoder such as BERT, found model_type={config.model_type}")
    return ModelSource(name, revision, config)


def load_tokenizer(source: ModelSource) -> Any:
    with _translate_errors(source.name):
        tokenizer = _import_transformers(source.name).AutoTokenizer.from_pretrained(
            source.name, revision=source.revision, trust_remote_code=False
        )
    # transformers builds an empty tokenizer if its files are absent.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise MsembError(f"{source.name}: expected a tokenizer that reports character offsets (tokenizer.json)")
    return tokenizer


def load_transformer(
    name: str,
    revision: str | None = None,
    layers: Sequence[int] | None = None,
    with_head: bool = False,
    device: torch.device | None = None,
    quantize: bool = False,
) -> PretrainedTransformer:
    """Load a pretrained transformer.

    Args:
        name: A Hub name or a directory.
        revision: A branch, tag or commit hash on the Hub. The default is the main branch.
        layers: The hidden states to average: 0 is the embeddings and -1 the last layer. The default is the last 4.
        with_head: Whether to load the masked language model head. Without it, unused final layers are not loaded.
        device: The default is a GPU if there is one.
        quantize: Whether linear layers use int8, if `device` is an x86 CPU.
    """
    source = resolve_model(name, revision)
    transformers, config = _import_transformers(name), source.config
    layer_indices = source.resolve_layers(layers)
    if not with_head and config.model_type in POST_NORM_MODEL_TYPES:
        config.num_hidden_layers = max(1, *layer_indices)
    model_class = transformers.AutoModelForMaskedLM if with_head else transformers.AutoModel
    tokenizer, options = load_tokenizer(source), {"revision": source.revision, "trust_remote_code": False}
    with _translate_errors(name):
        network, loading_info = model_class.from_pretrained(
            source.name, config=config, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **options
        )
    # transformers initializes absent weights randomly.
    if missing_keys := sorted(key for key in loading_info["missing_keys"] if "pooler" not in key):
        expected = "a masked language model with its head" if with_head else f"a complete {config.model_type} model"
        raise MsembError(f"{name}: expected {expected}, but the weights lack {missing_keys[0]}")
    device = device or resolve_device("auto")
    if quantize and is_int8_supported(device):
        quantize_linear_layers(network)
    return PretrainedTransformer(name, source.revision, tokenizer, network.to(device).eval(), layer_indices)


def _import_transformers(name: str) -> ModuleType:
    try:
        import transformers
    except ImportError:
        raise MsembError(f"{name}: a pretrained model requires an extra; {INSTALL_HINT}") from None
    return transformers


def _resolve_commit_hash(name: str, revision: str | None) -> str:
    """Return the commit of `revision`, from the local cache if the Hub is unreachable."""
    from huggingface_hub import constants, errors, hf_hub_download

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    try:
        with _silence_library_logs():
            return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except errors.LocalEntryNotFoundError as error:
        response = getattr(error.__cause__, "response", None)
        cause = "is unreachable" if response is None else f"answered with HTTP status {response.status_code}"
        raise MsembError(
            f"{name}: the model is not in the local cache, and the Hugging Face Hub {cause}; "
            "check the name and the network, or specify a directory that contains the model"
        ) from None
    except errors.RevisionNotFoundError:
        raise MsembError(f"{name}: revision {revision} does not exist on the Hugging Face Hub") from None
    except errors.GatedRepoError:
        raise MsembError(f"{name}: the model is gated; request access to it, and run `hf auth login`") from None
    except (errors.HFValidationError, errors.RepositoryNotFoundError, errors.EntryNotFoundError):
        raise MsembError(
            f"{name}: no such directory, and no such model on the Hugging Face Hub; "
            "expected a name such as google-bert/bert-base-uncased"
        ) from None
    except (OSError, OverflowError) as error:
        raise MsembError(f"{name}: the request to the Hugging Face Hub failed: {error}") from None


@contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    """Convert the library's errors about a model's files to `MsembError`."""
    from safetensors import SafetensorError
    from transformers.utils.logging import set_tqdm_hook

    # Hides the bar for reading weights, which takes under a second. Download bars come from huggingface_hub.
    previous_hook = set_tqdm_hook(lambda create_bar, args, kwargs: create_bar(*args, **kwargs | {"disable": True}))
    try:
        with _silence_library_logs():
            yield
    except (OSError, OverflowError, ValueError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise MsembError(
            f"{name}: cannot load the model (msemb loads only safetensors weights, and no custom code): {reason}"
        ) from None
    finally:
        set_tqdm_hook(previous_hook)


@contextmanager
def _silence_library_logs() -> Iterator[None]:
    """Suppress request logs and the report of unused weights, which are expected. Download bars remain."""
    loggers = [logging.getLogger(name) for name in ("transformers", "huggingface_hub", "httpx", "httpx2")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
