"""The settings of `msemb train`. Field names and their order are the stored format of "settings" in summary.json."""

from functools import partial
from typing import Literal

from pydantic import Field

from msemb.settings import shared
from msemb.settings.schema import Settings, define_setting

DEFAULT_MODEL = "anchored"
SAMPLE_CORPUS = "sample"
AUTO_PHRASES = "auto"
SWEEP_ERROR_FILE = "error.txt"
"""The file in `out` to which a failed job of a sweep writes its error message."""

_define_bookkeeping_setting = partial(define_setting, resumable=True, affects_model=False)


class ModelSettings(Settings):
    name: str = define_setting(DEFAULT_MODEL, "The model to train. Select it with model=NAME.")
    senses: int = define_setting(
        1, "Senses per word; the maximum, for models that infer the number of senses.", ge=1, le=64
    )
    top_words: int | None = define_setting(
        None,
        "Learn senses only for this many of the most frequent words. "
        "contextual: the number of most ambiguous words that get the transformer.",
        ge=1,
    )
    words: str | None = define_setting(
        None,
        "A file that lists the words to learn senses for, one per line. It replaces top_words. "
        "contextual: the words that get the transformer.",
    )
    threshold: float | None = define_setting(
        None,
        "np_mssg: create a sense if the context's cosine to every centroid is below this (null: estimated from the "
        "data). anchored, contextual: the cluster merge threshold; higher values give finer senses (null: likewise).",
        ge=-1,
        le=1,
    )
    gamma: float = define_setting(1e-4, "crp: the concentration parameter, which weights a new sense.", ge=1e-12)
    warmup: float = define_setting(
        0.33, "Fraction of training that uses one vector per word, before senses are initialized.", ge=0.01, le=0.9
    )
    sense_epochs: int = define_setting(
        0,
        "anchored: passes over the corpus that train the sense vectors, once the senses are induced "
        "(0: estimate them from the clusters only).",
        ge=0,
        le=1_000_000,
    )
    random_senses: bool = define_setting(False, "Assign tokens to senses at random, as a control.")
    encoder: str | None = define_setting(
        None,
        "contextual: the transformer, as a Hugging Face model name or a local directory "
        "(null: DistilBERT for an English corpus, and multilingual BERT for any other).",
    )
    encoder_revision: str | None = define_setting(
        None, "contextual: the encoder's branch, tag or commit (null: the latest). The checkpoint records the commit."
    )
    encoder_layer: int = define_setting(
        -1,
        "contextual: the encoder layer whose hidden states are clustered (1: the first; -1: the last).",
        ge=-100,
        le=100,
    )
    substitutes: bool = define_setting(
        True,
        "contextual: also cluster the masked-LM head's substitutes. If false, layers after encoder_layer are skipped.",
    )
    quantize: bool = define_setting(True, "contextual: run the encoder in int8 on an x86 CPU, which is faster.")
    contexts: int = define_setting(
        400, "contextual: the maximum number of occurrences to encode per word.", ge=16, le=100_000
    )


class TrainSettings(Settings):
    model: ModelSettings = Field(default_factory=ModelSettings)
    # Resumable because a corpus is identified by its content fingerprint, so its path may change.
    corpus: str | list[str] = define_setting(
        SAMPLE_CORPUS,
        "A file, directory, glob or [list]; - for standard input; sample (a small demo corpus); or text8.",
        resumable=True,
    )
    out: str | None = _define_bookkeeping_setting(
        None, "The checkpoint directory (null: a new one under checkpoints/)."
    )
    dim: int = define_setting(300, "Embedding dimension.", ge=1, le=4096)
    window: int = define_setting(5, "Context window size, in tokens on each side of the target.", ge=1, le=100)
    epochs: int = define_setting(5, "Number of passes over the corpus.", ge=1, le=1_000_000)
    negatives: int = define_setting(5, "Negative samples per positive pair.", ge=1, le=100)
    min_count: int = define_setting(5, "Minimum corpus frequency of a vocabulary word.", ge=1)
    sample: float = define_setting(
        1e-4,
        "Subsampling threshold for frequent words (0: no subsampling). "
        "The default increases for a vocabulary of under 4,000 words.",
        ge=0,
        le=1,
    )
    lr: float = define_setting(0.05, "Initial learning rate. It decays linearly.", ge=1e-9)
    seed: int = define_setting(
        1, "Random seed. With threads=1 on a CPU, training is bitwise reproducible.", ge=0, le=2**32 - 1
    )
    threads: int | None = define_setting(
        None, "Number of CPU threads (null: the cores available to this process).", ge=1, le=1024, resumable=True
    )
    device: str = define_setting(
        "auto", "auto (the first GPU that PyTorch can run, or else the CPU), cpu, cuda, cuda:1, ...", resumable=True
    )
    engine: Literal["auto", "fused", "triton", "torch"] = define_setting(
        "auto",
        "Training engine. auto: fused on a CPU, torch on a GPU. "
        "fused: Numba CPU kernel. triton: Triton kernel, untried on a GPU. torch: PyTorch operations, on any device.",
        resumable=True,
    )
    batch: int | None = define_setting(
        None, "Tokens per step of engine=torch (null: derived from the total token count).", ge=32, resumable=True
    )
    merge_every: int | None = define_setting(
        None,
        "Under torchrun, tokens per process between replica synchronizations "
        "(null: derived from the total token count).",
        ge=1,
        resumable=True,
    )
    tokenizer: Literal["words", "whitespace", "words_v1", "whitespace_v1"] = define_setting(
        "words",
        "words: Unicode word boundaries. whitespace: split on whitespace. "
        "words_v1, whitespace_v1: the rules of release 0.1.",
    )
    token_pattern: str | None = define_setting(
        None, "A regular expression that matches one token. It replaces tokenizer."
    )
    lowercase: bool = define_setting(True, "Convert the text to lowercase.")
    dotless_i: bool = define_setting(False, "Lowercase I to the dotless ı, as in Turkish and Azerbaijani.")
    phrases: str | None = define_setting(
        None, "Join multi-word terms into single tokens: auto (find them by association), or a file with one per line."
    )
    encoding: str = define_setting(
        "utf-8", "Text encoding of the corpus, phrases, model.words and custom benchmark files."
    )
    unit: Literal["auto", "line", "paragraph"] = define_setting(
        "auto", "The text unit that bounds context windows. auto: lines, but paragraphs in hard-wrapped text."
    )
    text_field: str | None = shared.TEXT_FIELD
    resume: bool = _define_bookkeeping_setting(False, "Resume from the checkpoint in out, with its saved settings.")
    overwrite: bool = _define_bookkeeping_setting(False, "Overwrite an existing checkpoint in out.")
    save_every: float = _define_bookkeeping_setting(300.0, "Checkpoint interval in seconds.", ge=0)
    init: str | None = define_setting(
        None, "anchored, contextual: induce senses from this checkpoint's word vectors, without retraining them."
    )
    pseudowords: int = define_setting(
        0, "Merge this many word pairs into pseudowords, and report how accurately they are disambiguated.", ge=0
    )
    keep_examples: bool = _define_bookkeeping_setting(
        False, "Store example sentences in the checkpoint. This exposes corpus text to anyone who has the checkpoint."
    )
    benchmarks: list[str] | None = _define_bookkeeping_setting(
        None, "Benchmarks to evaluate the trained model on, as in msemb evaluate."
    )
    data_dir: str | None = _define_bookkeeping_setting(None, "The benchmark data directory, as in msemb evaluate.")
    objective: str | None = _define_bookkeeping_setting(
        None, "The score returned to a sweeper: benchmark[/subset[/measure[/metric]]] (null: the first headline score)."
    )
    progress: bool = _define_bookkeeping_setting(True, "Show progress bars.")


RESUMABLE_KEYS = frozenset(key for key, spec in TrainSettings.get_specs().items() if spec.resumable)
"""The settings that may differ from the checkpoint's when training resumes."""
BOOKKEEPING_KEYS = frozenset(key for key, spec in TrainSettings.get_specs().items() if not spec.affects_model)
"""The settings that control storage, progress output or post-training steps, and can't change the trained model."""
