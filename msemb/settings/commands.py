"""The settings of `msemb senses`, `tag`, `export`, `report` and `cache`."""

from typing import Any, Literal

from msemb.settings import shared
from msemb.settings.schema import Settings, define_setting


class CheckpointSettings(Settings):
    """The settings common to all commands that load one model."""

    ckpt: str | None = define_setting(None, "A checkpoint (null: the newest finished one under checkpoints/).")
    encoding: str = define_setting("utf-8", "Text encoding of input files.")
    corpus: str | list[str] | None = define_setting(
        None, "The model's training corpus, if it has moved. It is checked by fingerprint (null: search for it)."
    )
    overwrite: bool = define_setting(
        False, "Overwrite out if it exists, unless it is an input, or a file of the model or of its corpus."
    )

    def get_load_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `msemb.load`."""
        return {"corpus": self.corpus}


class ModelCommandSettings(CheckpointSettings):
    """The settings common to the commands that also accept a vector file."""

    ckpt: str | None = define_setting(
        None, "A checkpoint or vector file (null: the newest finished checkpoint under checkpoints/)."
    )
    ckpt_encoding: str | None = shared.CKPT_ENCODING
    max_words: int | None = shared.MAX_WORDS
    sense_separator: str | None = shared.SENSE_SEPARATOR

    def get_load_options(self) -> dict[str, Any]:
        return super().get_load_options() | {
            "encoding": self.ckpt_encoding or self.encoding,
            "max_words": self.max_words,
            "sense_separator": self.sense_separator,
        }


class DisambiguationSettings(ModelCommandSettings):
    """The settings common to the commands that choose senses in context."""

    context_encoder: Literal["auto", "transformer", "ridge"] = shared.CONTEXT_ENCODER


class SensesSettings(DisambiguationSettings):
    word: list[str] | None = define_setting(
        None, "The word to describe, or a [list] (null: list the words with the highest ambiguity scores)."
    )
    examples: int = define_setting(3, "Example sentences per sense.", ge=0, le=1000)
    neighbors: int = define_setting(10, "Nearest neighbors per sense, among the senses of other words.", ge=1, le=1000)
    top: int = define_setting(20, "Number of ambiguous words to list.", ge=1)
    sample: int | None = define_setting(
        None, "Write a concordance of this many random occurrences of each word, or of each of the top words.", ge=1
    )
    out: str | None = define_setting(None, "The output file (null: standard output).")


class TagSettings(DisambiguationSettings):
    input: str | list[str] = define_setting(
        "-", "A file, directory, glob or [list], in any corpus format; - for standard input."
    )
    out: str | None = define_setting(
        None, "The output file; a table if it ends in .csv or .tsv (null: standard output)."
    )
    format: Literal["auto", "text", "jsonl"] = define_setting(
        "auto",
        "Output format. text: inline tags such as bank#1. jsonl: offsets, senses and probabilities. "
        "auto: jsonl for JSON, CSV or Parquet input or out=x.jsonl, otherwise text.",
    )
    mark: Literal["ambiguous", "all"] = define_setting(
        "ambiguous", "Which in-vocabulary words get a sense tag in text output."
    )
    names: bool = define_setting(False, "In text output, tag a named sense with its name, as in bank#river.")
    unit: Literal["auto", "line", "paragraph"] | None = define_setting(
        None,
        "The text unit that bounds context windows in plain text. auto: lines, but paragraphs in a hard-wrapped file "
        "(null: paragraph if the model was trained with it, otherwise auto).",
    )
    text_field: str | None = shared.TEXT_FIELD
    out_field: str | None = define_setting(
        None, "The field to add to each record (null: tokens, or tagged for format=text)."
    )


class ExportSettings(ModelCommandSettings):
    out: str | None = define_setting(
        None, "The output file, compressed if it ends in .gz, .bz2, .xz or .zst; a directory for compact or projector."
    )
    format: Literal["word2vec", "word2vec_binary", "mssg", "projector", "compact"] | None = define_setting(
        None,
        "Output format. compact is a small checkpoint for inference, and projector is for TensorBoard "
        "(null: word2vec_binary if out has .bin, otherwise word2vec).",
    )
    vectors: Literal["global", "senses", "both"] = define_setting(
        "both", "Which vectors to write. A sense vector is labeled as in bank#0."
    )
    max_words: int | None = define_setting(
        None, "Load only this many words of a vector file; with format=compact, keep only this many (null: all).", ge=1
    )


class ReportSettings(DisambiguationSettings):
    out: str = define_setting("report.html", "The output file.")
    words: list[str] | None = define_setting(None, "Words to list first in the sense browser, with full details.")
    top: int = define_setting(
        200, "Number of most ambiguous words to show with full details, including nearest neighbors.", ge=0
    )
    examples: bool = define_setting(True, "Include example sentences from the corpus.")
    benchmarks: list[str] | None = define_setting(None, "The benchmarks, as in msemb evaluate (null: its default set).")
    data_dir: str | None = define_setting(None, "The benchmark data directory, as in msemb evaluate.")
    device: str = define_setting("auto", "The device for evaluation, as in msemb evaluate.")
    scores: bool = define_setting(True, "Evaluate the model. false omits the scores and their figures.")


class CacheSettings(Settings):
    clear: bool = define_setting(False, "Remove the cached corpora that no job is using, and transformer encodings.")
