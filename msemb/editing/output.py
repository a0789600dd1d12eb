"""The checkpoint that an edit produces."""

from pathlib import Path

from msemb.analysis.stored_examples import has_examples, pack_examples
from msemb.checkpoint import Checkpoint, Stage, Summary, schema, storage
from msemb.corpus import Corpus
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.files import create_timestamped_directory, expand_home, to_portable_values
from msemb.files.atomic import is_same_file
from msemb.models.lexicon import Lexicon
from msemb.settings.edit import EditSettings

EDITS_KEY = "edits"
"""Stored in summary.json: the settings of each edit, oldest first."""
_RECORDED_SETTINGS = ("word", "merge", "names", "threshold", "labels", "keep_senses")


def validate_output_directory(source: Checkpoint, settings: EditSettings) -> None:
    """Raise `MsembError` if `settings.out` is in the checkpoint `source`, or can't become a checkpoint."""
    if settings.out is None:
        return
    directory = expand_home(settings.out).resolve()
    manifests = [path for path in source.list_source_files() if path.name == storage.MANIFEST_FILE]
    for parent in (directory, *directory.parents):
        if any(is_same_file(parent / storage.MANIFEST_FILE, manifest) for manifest in manifests):
            raise MsembError(f"out={settings.out} is, or is inside, the checkpoint being edited; choose another out=")
    if storage.is_checkpoint(directory) and not settings.overwrite:
        raise MsembError(f"out={settings.out} already holds a checkpoint; set overwrite=true, or choose another out=")


def build_checkpoint(source: Checkpoint, lexicon: Lexicon, settings: EditSettings, word_ids: list[int]) -> Checkpoint:
    """Return an unsaved copy of `source` with `lexicon`, a record of the edit, and none of its scores."""
    values = {key: value for key, value in source.summary.to_dict().items() if key not in ("scores", "objective")}
    values |= {"split_words": int(lexicon.is_polysemous.sum()), "largest_share": lexicon.compute_mean_largest_share()}
    record = {key: getattr(settings, key) for key in _RECORDED_SETTINGS if getattr(settings, key) is not None}
    record = to_portable_values(record, ["labels"]) | {"word": [source.words[word_id] for word_id in word_ids]}
    summary = Summary.from_dict(values | {EDITS_KEY: [*values.get(EDITS_KEY, ()), record]})
    # Unlike the stored values, these have this machine's paths.
    summary.settings, summary.corpus_origin = source.settings.replace(out=settings.out), source.summary.corpus_origin
    tensors = {key: tensor for key, tensor in source.tensors.items() if not key.startswith(schema.LEXICON_PREFIX)}
    tensors = schema.add_prefix(schema.LEXICON_PREFIX, lexicon.state_dict()) | tensors
    return Checkpoint(Stage.FINISHED, summary, source.words, tensors, None)


def replace_examples(checkpoint: Checkpoint, word_ids: list[int], corpus: Corpus | None) -> None:
    """Choose the stored examples of `word_ids` again, if `checkpoint` keeps any. With no `corpus`, remove them."""
    if not has_examples(checkpoint.tensors):
        return
    fragments, new_fragments = schema.unpack_example_fragments(checkpoint.tensors), [b""] * len(checkpoint.words)
    if corpus is not None:
        tensors = pack_examples(SenseVectors.from_checkpoint(checkpoint), corpus, word_ids)
        new_fragments = schema.unpack_example_fragments(tensors)
    for word_id in word_ids:
        fragments[word_id] = new_fragments[word_id]
    checkpoint.tensors |= schema.pack_example_fragments(fragments)


def save_checkpoint(checkpoint: Checkpoint, settings: EditSettings, default_parent: Path | None) -> Checkpoint:
    """Save to `settings.out`, or else under `default_parent`, or else nowhere. Return the checkpoint as saved."""
    if settings.out is not None:
        directory = expand_home(settings.out)
    elif default_parent is not None:
        directory = create_timestamped_directory(default_parent, "edited")
    else:
        return checkpoint
    saved = Checkpoint(checkpoint.stage, checkpoint.summary, checkpoint.words, checkpoint.tensors, directory)
    saved.save(directory, settings.overwrite)
    return saved
