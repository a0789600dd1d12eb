"""Loads a corpus from the cache, or builds it from its source."""

import os
import unicodedata
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import regex

from msemb.corpus import cache, layout, locations
from msemb.corpus.corpus import Corpus
from msemb.corpus.locations import Origin
from msemb.corpus.phrases import PhraseSet
from msemb.corpus.sources import (
    CorpusSource,
    ReadOptions,
    get_file_signature,
    is_builtin_corpus,
    is_stream,
    resolve_source,
)
from msemb.corpus.tokenizer import Tokenizer
from msemb.errors import MsembError
from msemb.files import normalize_encoding


def read_corpus(
    source: CorpusSource,
    tokenizer: Tokenizer,
    *,
    encoding: str = "utf-8",
    unit: str = "auto",
    text_field: str | None = None,
    progress: bool = False,
) -> Corpus:
    """Tokenize a corpus, or load it from the cache if neither its files nor these options have changed.

    Args:
        source: "sample", "text8", "-" for standard input, a file, directory or glob pattern, a list of those, or any
            iterable of strings, token lists or mappings.
        tokenizer: The tokenization rules.
        encoding: The text encoding of the files.
        unit: The span that a context window stays within: "line", "paragraph", or "auto" to decide per file.
        text_field: The JSON Lines field or CSV column that holds the text. The default is "text".
        progress: Whether to show a progress bar on a terminal.
    """
    return _read_with_options(source, ReadOptions(tokenizer, normalize_encoding(encoding), unit, text_field), progress)


def _read_with_options(
    source: CorpusSource, options: ReadOptions, progress: bool = False, names: list[str] | None = None
) -> Corpus:
    """Implement `read_corpus`. `names` replaces the default portable names of the files."""
    phrases, options = options.tokenizer.phrases, replace(options, tokenizer=options.tokenizer.without_phrases())
    if is_builtin_corpus(source):
        options = replace(options, encoding="utf-8", text_field=None)
    resolved = resolve_source(source)
    origin: Origin = {"sources": None, **options.to_dict()}
    if isinstance(resolved, list) and not any(map(is_stream, resolved)):
        if is_builtin_corpus(source):
            origin["sources"] = source
        else:
            origin["sources"] = names or locations.name_files(resolved, is_tree=isinstance(source, str | os.PathLike))
            origin["sizes"] = list(map(locations.get_file_size, resolved))
            origin[locations.LOCAL_KEY] = {"paths": list(map(str, resolved))}
        # A newer Unicode version classifies more characters as letters.
        versions = [unicodedata.unidata_version, regex.__version__]
        key = cache.compute_key([origin, list(map(get_file_signature, resolved)), versions])
    else:
        key = uuid.uuid4().hex

    def build_entry(directory: Path) -> cache.Manifest:
        from msemb.corpus import builder  # Imports Numba, which a cached corpus doesn't need.

        try:
            manifest = builder.build_corpus(directory, resolved, options, progress)
        except MemoryError:
            raise MsembError(
                "The corpus has more distinct words than fit in memory. Remove identifiers and numbers, or set "
                "token_pattern= to exclude them"
            ) from None
        return manifest | {"origin": origin | {"fingerprint": manifest["fingerprint"]}}

    def load_entry() -> Corpus:
        entry = cache.CacheEntry(key)
        return Corpus(entry, entry.get_or_build(build_entry))

    return _load_phrase_entry(key, phrases, load_entry) if phrases else load_entry()


def join_phrases(corpus: Corpus, phrases: PhraseSet) -> Corpus:
    """Return `corpus`, which has no phrases, with `phrases` joined. Its text is not tokenized again."""
    return _load_phrase_entry(corpus.entry.directory.name, phrases, lambda: corpus)


def require_gaps(corpus: Corpus) -> Corpus:
    """Return `corpus`, which has no phrases, rebuilding its cache entry if release 0.1 wrote it, without `gaps`."""
    if corpus.manifest.get(layout.HAS_GAPS_KEY):
        return corpus
    (corpus.entry.directory / layout.MANIFEST_FILE).unlink(missing_ok=True)
    return reopen_corpus(corpus.origin, check_files=True)


def _load_phrase_entry(word_key: str, phrases: PhraseSet, load_word_corpus: Callable[[], Corpus]) -> Corpus:
    """Return the corpus with the cache key `word_key`, with `phrases`. That corpus is loaded only on a cache miss."""

    def build_entry(directory: Path) -> cache.Manifest:
        from msemb.corpus.phrase_builder import build_phrase_corpus  # Imports Numba.

        corpus = require_gaps(load_word_corpus())
        manifest = corpus.manifest | build_phrase_corpus(directory, corpus, phrases)
        tokenizer = replace(corpus.tokenizer, phrases=phrases).to_dict()
        return manifest | {"origin": corpus.origin | {"tokenizer": tokenizer, "fingerprint": manifest["fingerprint"]}}

    entry = cache.CacheEntry(cache.compute_key([word_key, phrases.to_list()]))
    return Corpus(entry, entry.get_or_build(build_entry))


def reopen_corpus(origin: Origin, *, check_files: bool = False) -> Corpus:
    """Load a previously read corpus from its files, wherever `locations` finds them, or else from the cache.

    Args:
        origin: The `Corpus.origin` of that corpus, or a checkpoint's `corpus_origin`.
        check_files: Whether missing files, or files that yield different tokens, are an error even if the cache still
            has the original corpus.
    """
    sources = origin["sources"]
    # A cache entry reads its examples from the files that it was built from, so the present location comes first.
    candidates = []
    for paths in locations.iter_candidate_paths(origin):
        if locations.has_original_sizes(origin, paths) and (corpus := _read_if_unchanged(origin, paths)):
            return corpus
        candidates.append(paths)
    if sources is None or not check_files:
        for entry in cache.find_entries(origin | _get_read_options(origin).to_dict()):
            if manifest := entry.read_manifest():
                return Corpus(entry, manifest)
    if sources is None:
        raise MsembError(
            "The corpus came from a pipe or from Python objects, and is no longer in the cache; pass it with corpus="
        )
    if isinstance(sources, str):
        return _reopen_builtin_corpus(origin, allow_download=check_files)
    # `origin` may come from an untrusted checkpoint, so its paths must not block on a pipe or expand to a directory.
    existing_candidates = [paths for paths in candidates if None not in map(locations.get_file_size, paths)]
    for paths in existing_candidates:
        if corpus := _read_if_unchanged(origin, paths):
            return corpus
    # The HTML report quotes these messages, so they name no directory.
    name = "".join(sources[:1])
    if existing_candidates:
        raise MsembError(
            f"The corpus ({name}{' and others' * (len(sources) > 1)}) has changed since the model was trained on it"
        )
    if candidates:
        name = next(
            name for name, path in zip(sources, candidates[0], strict=True) if locations.get_file_size(path) is None
        )
    raise MsembError(f"{name}: this file of the corpus is missing; if the corpus has moved, set corpus=")


def read_matching_corpus(origin: Origin, source: CorpusSource) -> Corpus:
    """Read `source` with the options of `origin`. Raises `MsembError` unless it has the same fingerprint."""
    corpus = _read_with_options(source, _get_read_options(origin))
    if corpus.fingerprint != origin["fingerprint"]:
        name = f"corpus={source}" if isinstance(source, str | os.PathLike) else "The given corpus"
        raise MsembError(f"{name} is not the corpus that the model was trained on: its text differs")
    return corpus


def _reopen_builtin_corpus(origin: Origin, allow_download: bool) -> Corpus:
    name = origin["sources"]
    if name not in ("sample", "text8"):
        raise MsembError(f"corpus={name} is not a built-in corpus of this version of msemb")
    if name == "text8" and not allow_download:
        raise MsembError("text8 is not in the cache; corpus=text8 downloads it")
    corpus = _read_with_options(name, _get_read_options(origin))
    if corpus.fingerprint == origin["fingerprint"]:
        return corpus
    if name == "sample":
        raise MsembError(
            "The model was trained on the sample corpus of an earlier release (Wikipedia and news text), "
            "and corpus=sample is a different text in this one. Train again to use it"
        )
    raise MsembError(f"The corpus ({name}) has changed since the model was trained on it")


def _read_if_unchanged(origin: Origin, paths: list[Path]) -> Corpus | None:
    """Return the corpus in `paths`, or None if it has another fingerprint or is no longer valid."""
    try:
        corpus = _read_with_options(paths, _get_read_options(origin), names=origin["sources"])
    except cache.CacheError:
        raise
    except MsembError:
        return None
    return corpus if corpus.fingerprint == origin["fingerprint"] else None


def _get_read_options(origin: Origin) -> ReadOptions:
    return ReadOptions(
        Tokenizer.from_dict(origin["tokenizer"]), origin["encoding"], origin["unit"], origin["text_field"]
    )
