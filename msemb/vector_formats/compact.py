"""`format=compact`: a small, memory-mapped checkpoint for inference."""

from pathlib import Path

from msemb.checkpoint import storage
from msemb.checkpoint.compact import ImportedVectors
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.files import STDIN, expand_home, validate_not_input


def write_directory(model: SenseVectors, directory: Path, vectors: str, overwrite: bool, max_words: int | None) -> None:
    """Write `model` with its first `max_words` words, or with all of them if None."""
    if vectors != "both":
        raise MsembError(f"vectors={vectors}: format=compact always has both global vectors and senses; omit vectors=")
    if str(directory) == STDIN:
        raise MsembError("out=-: format=compact writes a directory; set its path, as in out=compact-model")
    directory = expand_home(directory)
    validate_not_input(directory / storage.MANIFEST_FILE, model.list_source_files())
    if storage.is_checkpoint(directory) and not overwrite:
        raise MsembError(
            f"{directory} already has a {storage.MANIFEST_FILE}; set overwrite=true or choose another out="
        )
    word_count = min(len(model.words), max_words or len(model.words))
    if model.checkpoint is None:
        ImportedVectors(model.words, model.lexicon, model.tokenizer).save(directory, word_count, overwrite)
    elif model.checkpoint.summary.is_finished:
        model.checkpoint.to_compact(word_count).save(directory, overwrite)
    else:
        raise MsembError(f"format=compact needs a finished model; finish {model.name} with `msemb train resume=true`")
