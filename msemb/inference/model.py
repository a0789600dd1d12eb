"""The public `Model`, which `msemb.train` and `msemb.load` return."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from msemb.analysis.ambiguity import rank_ambiguous_words
from msemb.analysis.descriptions import Senses, describe_word
from msemb.contexts.windows import NO_WORD
from msemb.embeddings.measures import MEASURES, compute_similarities
from msemb.embeddings.sense_vectors import SenseVectors, TextOrTokens
from msemb.errors import MsembError
from msemb.files import PathName, expand_home
from msemb.inference.features import compute_text_vectors, compute_token_vectors
from msemb.inference.queries import (
    AnalogyTerms,
    QueryBatch,
    Term,
    compute_sense_probabilities,
    find_neighbors,
    resolve_word,
    warn_if_no_context,
)
from msemb.settings.commands import ExportSettings
from msemb.tagging.batches import Token, iter_text_batches
from msemb.tagging.tagger import tag_batches
from msemb.vector_formats.adapters import LabeledEmbedding, to_keyed_vectors, to_torch_embedding
from msemb.vector_formats.dispatch import write_vectors

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

    from msemb.comparison import Comparison
    from msemb.corpus.sources import CorpusSource


class Model(SenseVectors):
    """Multi-sense word embeddings: a vocabulary, its sense vectors, and the rule that chooses a sense in context.

    Sense ids start at 0, in descending order of share. Words are normalized as the corpus was, and a word that is not
    in the vocabulary raises `UnknownWordError`. A text or a context is a string or a list of tokens.
    """

    def __repr__(self) -> str:
        model_type = self.checkpoint.settings.model.name if self.checkpoint else "imported"
        sense_counts = self.lexicon.stored_sense_counts[self.lexicon.is_polysemous]
        senses = "one sense each"
        if len(sense_counts):
            senses = f"{len(sense_counts):,} of them split into {int(sense_counts.sum()):,} senses"
        source = "" if self.name == model_type else f", from {self.name}"
        return f"<Model {model_type}: {len(self.words):,} words, {senses}, {self.dim} dimensions{source}>"

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return self.find_word_id(word) != NO_WORD

    def __sklearn_clone__(self) -> Self:
        """Return the model itself: it is immutable, so cross-validation need not copy it."""
        return self

    def vector(
        self, word: str, sense: int | str | None = None, *, context: TextOrTokens | None = None, infer: bool = False
    ) -> np.ndarray:
        """Return a copy `[dim]` of a word's global vector, or of a sense vector.

        Args:
            word: A word, or a sense label such as `bank#1`.
            sense: A sense's id or name, or None for the global vector.
            context: A text, as for `disambiguate`, which selects the most probable sense.
            infer: Infer an unseen word's vector from its character n-grams and `context`, and smooth a rare word's.
        """
        return resolve_word(self, word, sense, context, infer).vector.cpu().numpy()

    def neighbors(
        self,
        word: Term | QueryBatch | None = None,
        sense: int | str | None = None,
        n: int = 10,
        *,
        context: TextOrTokens | Sequence[TextOrTokens] | None = None,
        positive: AnalogyTerms | None = None,
        negative: AnalogyTerms | None = None,
        vectors: str | None = None,
        infer: bool = False,
    ) -> list[Any]:
        """Return the nearest words by cosine similarity, without the query's own words.

        Args:
            word: A word, a sense label or a vector `[dim]`; or a batch: a list of these, or an array `[queries, dim]`.
                An item of a batch may be a dict of `word`, `sense`, `context`, `positive` and `negative`.
            sense: A sense's id or name, or None for the global vector.
            n: The number of neighbors.
            context: A text, which selects the most probable sense. A batch takes one for each query.
            positive: Words, sense labels or vectors to add to the query, as in gensim's `most_similar`.
            negative: Those to subtract.
            vectors: `global` ranks words by their global vector, and `senses` by their nearest sense. Defaults to
                `senses` if the query has a sense.
            infer: As for `vector`.

        Returns:
            A list of `Neighbor`, or for a batch, one such list per query.
        """
        arguments = {"word": word, "sense": sense, "context": context, "positive": positive, "negative": negative}
        return find_neighbors(self, arguments, n, infer, vectors)

    def senses(self, word: str, examples: int = 3, neighbors: int = 10) -> Senses:
        """Return a word's senses, each with `id`, `name`, `share`, `neighbors`, `collocations` and `examples`.

        Args:
            word: The word to describe.
            examples: The maximum number of corpus examples per sense.
            neighbors: The number of nearest neighbors per sense.
        """
        return describe_word(self, self.require_word_id(word), examples, neighbors)

    def ambiguous_words(self, n: int = 20) -> list[tuple[str, float]]:
        """Return (word, score) for the content words that most clearly have two distant, frequent senses.

        Args:
            n: The maximum number of words.
        """
        word_ids, scores = rank_ambiguous_words(self.lexicon, self.word_counts, self.words)
        return list(zip((self.words[word_id] for word_id in word_ids[:n].tolist()), scores[:n].tolist(), strict=True))

    def disambiguate(self, word: str, context: TextOrTokens) -> np.ndarray:
        """Return the probability `[senses]` of each sense of a word in a context.

        With no in-vocabulary word in the window, issue a `NoContextWarning` and return the sense shares.

        Args:
            word: The word to disambiguate.
            context: A text. The target is the span marked `<b>…</b>`, or else the word's first occurrence.
        """
        return compute_sense_probabilities(self, self.require_word_id(word), context).cpu().numpy()

    def similarity(
        self,
        first: str,
        second: str,
        measure: str | None = None,
        contexts: tuple[TextOrTokens, TextOrTokens] | None = None,
        cosine_range: str = "raw",
    ) -> float:
        """Return the similarity of two words or senses.

        Args:
            first: A word, or a sense label such as `bank#1`, whose vector then stands for the word in any measure.
            second: The other word or sense label.
            measure: One of the evaluator's measures. Defaults to `global_sim`, or to `local_sim` with `contexts`.
            contexts: One context per word, as for `disambiguate`.
            cosine_range: `raw`, `shift` for `(cosine + 1) / 2`, or `mirror` for `abs(cosine)`.
        """
        (first_id, first_sense), (second_id, second_sense) = map(self._resolve_label, (first, second))
        word_ids, senses = [first_id, second_id], (first_sense, second_sense)
        if measure is None and contexts is None and senses != (None, None) and not self.lexicon.has_global_vectors:
            measure = "avg_sim"
        measure = measure or ("global_sim" if contexts is None else "local_sim")
        batches = []
        if contexts is not None:
            if isinstance(contexts, str) or len(contexts) != 2:
                raise MsembError("expected one context for each word: contexts=(first, second)")
            width = MEASURES[measure].window if measure in MEASURES else None
            batches = [
                self.build_context_batch([target], width) for target in map(self.locate_target, word_ids, contexts)
            ]
            for word_id, sense, batch in zip(word_ids, senses, batches, strict=True):
                if sense is None and measure in MEASURES and MEASURES[measure].needs_contexts:
                    warn_if_no_context(self, word_id, batch)
        first_ids, second_ids = map(self.build_id_tensor, word_ids)
        return float(
            compute_similarities(
                self, measure, first_ids, second_ids, *batches, cosine_range=cosine_range, senses=senses
            )
        )

    @overload
    def tag(self, texts: str) -> list[Token]: ...  # type: ignore[overload-overlap]
    @overload
    def tag(self, texts: Iterable[TextOrTokens]) -> list[list[Token]]: ...
    def tag(self, texts: str | Iterable[TextOrTokens]) -> list[Token] | list[list[Token]]:
        """Return each text's tokens, with their offsets, senses and probabilities.

        Args:
            texts: An iterable of texts, or one string, which gives a single list of tokens.
        """
        if isinstance(texts, str):
            return self.tag([texts])[0]
        batches = tag_batches(self, iter_text_batches(self, texts))
        return [tokens for batch in batches for tokens in batch.build_token_lists()]

    def embed_tokens(self, text: TextOrTokens, *, infer: bool = False) -> np.ndarray:
        """Return the assigned sense's vector `[tokens, dim]` for each token that `tag` gives; zeros if unknown.

        Args:
            text: One text.
            infer: Infer the vectors of unknown tokens from their character n-grams.
        """
        return compute_token_vectors(self, text, infer)

    def embed(self, texts: str | Iterable[TextOrTokens], senses: bool = True, *, infer: bool = False) -> np.ndarray:
        """Return the mean vector `[texts, dim]` of each text's known tokens.

        Args:
            texts: An iterable of texts, or one string, which gives `[dim]`.
            senses: Average the assigned senses' vectors; if False, average global vectors.
            infer: Include unknown tokens, with vectors inferred from their character n-grams.
        """
        if isinstance(texts, str):
            return self.embed([texts], senses, infer=infer)[0]
        return compute_text_vectors(self, texts, senses, infer)

    def compare_groups(
        self, corpus: "CorpusSource | None" = None, group_by: str | None = None, **settings: Any
    ) -> "Comparison":
        """Compare sense shares between the groups of a corpus, and rank the vocabulary by change.

        Args:
            corpus: Any corpus, or a mapping from group name to corpus. Defaults to the training corpus.
            group_by: A field or column of the records, or `source`, `directory` or `file`.
            settings: Other settings of `msemb compare`, such as `bin_width=10`, `word="climate"` and `out`.

        Returns:
            A `Comparison`, whose `shares`, `changes` and `examples` are the rows of the command's CSV files.
        """
        from msemb.comparison import compare_groups

        return compare_groups(self, corpus, group_by=group_by, **settings)

    def edit_senses(
        self,
        word: str | Sequence[str] | None = None,
        *,
        merge: Sequence[int | str] | None = None,
        names: Mapping[int, str] | Mapping[str, str] | str | None = None,
        threshold: float | None = None,
        labels: PathName | None = None,
        out: PathName | None = None,
        **options: Any,
    ) -> Self:
        """Return a new model with some words' senses changed. This model and its checkpoint stay as they are.

        Args:
            word: The word to edit. With `labels`, it selects among the file's words.
            merge: The ids or names of the senses to merge into one.
            names: A name for each sense id. With `merge`, the ids are those before the merge.
            threshold: Cluster the word's contexts again at this merge threshold; higher values give finer senses.
            labels: A `word, context, sense` file: a corrected concordance, or a few sentences per sense.
            out: The directory of the new checkpoint. Without it, nothing is saved.
            **options: `keep_senses`, `columns`, `encoding` and `overwrite`, as in `msemb edit`.
        """
        from msemb.editing.editor import edit_senses

        edits = {"word": word, "merge": merge, "names": names, "threshold": threshold, "labels": labels, "out": out}
        return self.from_checkpoint(edit_senses(self, edits | options).checkpoint).to(self.lexicon.device)

    def save(self, folder: PathName, overwrite: bool = False) -> None:
        """Write a checkpoint, which `msemb.load` and every command can open.

        Args:
            folder: The output directory.
            overwrite: Whether to replace an existing checkpoint.
        """
        if self.checkpoint is None:
            raise MsembError("imported vectors cannot be saved as a checkpoint; write them with export(path)")
        if not self.checkpoint.summary.is_finished:
            raise MsembError(f"{self.name} is unfinished, and a saved copy could not be resumed; copy its directory")
        self.checkpoint.save(expand_home(folder), overwrite)

    def export(
        self,
        path: PathName,
        format: str | None = None,
        vectors: str = "both",
        overwrite: bool = False,
        *,
        max_words: int | None = None,
    ) -> None:
        """Write the vectors in another tool's format, or as a compact checkpoint.

        Args:
            path: The output file, or directory for `projector` and `compact`.
            format: `word2vec`, `word2vec_binary`, `mssg`, `projector`, or `compact`, a small checkpoint for inference.
                Defaults to `word2vec_binary` if `path` has a `.bin` suffix, and otherwise to `word2vec`.
            vectors: `global`, `senses` or `both`.
            overwrite: Whether to replace existing files.
            max_words: For `compact`, keep only this many of the most frequent words.
        """
        format = format or ("word2vec_binary" if ".bin" in Path(path).suffixes else "word2vec")
        ExportSettings.from_dict({"format": format, "vectors": vectors})  # validates both arguments
        write_vectors(self, Path(path), format, vectors, overwrite, max_words)

    def to_gensim(self, vectors: str = "both") -> "KeyedVectors":
        """Return a copy of the vectors as gensim `KeyedVectors`, with keys such as `bank` and `bank#0`.

        Args:
            vectors: `global`, `senses` or `both`.
        """
        return to_keyed_vectors(self, ExportSettings.from_dict({"vectors": vectors}).vectors)

    def to_torch(self, vectors: str = "both") -> LabeledEmbedding:
        """Return a trainable copy as an `nn.Embedding`, whose `index` maps `bank` and `bank#0` to rows.

        Args:
            vectors: `global`, `senses` or `both`.
        """
        return to_torch_embedding(self, ExportSettings.from_dict({"vectors": vectors}).vectors)

    def _resolve_label(self, label: str) -> tuple[int, int | None]:
        """Return the word id, and the sense id if `label` has one. A plain word needs no global vector."""
        word, sense = self.split_sense_label(label)
        return (self.require_word_id(word), None) if sense is None else self.resolve_sense(word, sense)
