"""A lexicon with its vocabulary: maps text to word ids, and word ids in context to sense probabilities."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import repeat

import torch
from torch import Tensor

from msemb.contexts.batch import ContextBatch
from msemb.contexts.windows import NO_WORD
from msemb.corpus import Corpus, reopen_corpus
from msemb.embeddings.model_state import ModelState
from msemb.embeddings.suggestions import format_unknown_word_hint
from msemb.embeddings.targets import TARGET_TAG_PATTERN, TargetContext, find_target, join_contractions
from msemb.errors import MsembError, UnknownWordError

TextOrTokens = str | Sequence[str]
"""A string, or a list of tokens."""


class NoContextWarning(UserWarning):
    """A target has no in-vocabulary context word, so its sense probabilities are the sense shares."""


class SenseVectors(ModelState):
    """The operations on words and text that the API, the commands and the evaluator share."""

    @cached_property
    def corpus(self) -> Corpus:
        """The training corpus, from the cache or else from its files. Raises `MsembError` if it is unavailable."""
        if self.checkpoint is None:
            raise MsembError("An imported file holds no corpus to quote, and no sense counts")
        if self.checkpoint.summary.is_diagnostic:
            raise MsembError("This diagnostic checkpoint was trained on a corpus with merged words")
        return reopen_corpus(self.checkpoint.summary.corpus_origin)

    def find_word_id(self, word: str) -> int:
        """Return the id of `word`, or else of its normalized form, with underscores for spaces, or else NO_WORD."""
        if word in self.word_to_id:
            return self.word_to_id[word]
        word_id = self.convert_tokens_to_ids([self.tokenizer.normalize(word)])[0]
        if word_id == NO_WORD and len(parts := word.split()) > 1:
            return self.find_word_id("_".join(parts))
        return word_id

    def require_word_id(self, word: str) -> int:
        """Return the id of `word` or of its normalized form. Raises `UnknownWordError` if there is none."""
        if not isinstance(word, str):
            raise MsembError(f"expected one word (str), found {word!r:.60}")
        if (word_id := self.find_word_id(word)) != NO_WORD:
            return word_id
        hint = format_unknown_word_hint(word, self.tokenizer, self.word_to_id, is_imported=self.is_imported)
        raise UnknownWordError(f"{word!r} is not in the vocabulary of {self.name}{hint}")

    def split_sense_label(self, label: str) -> tuple[str, int | None]:
        """Return `("bank", 1)` for `bank#1` or `bank#river`, unless that is a word. Otherwise `(label, None)`."""
        if isinstance(label, str) and self.find_word_id(label) == NO_WORD:
            stem, _, suffix = label.rpartition("#")
            if (word_id := self.find_word_id(stem)) != NO_WORD:
                if suffix.isdecimal():
                    return stem, int(suffix)
                if suffix:
                    return stem, self._require_sense_id(word_id, suffix)
        return label, None

    def _require_sense_id(self, word_id: int, name: str) -> int:
        if (sense_id := self.lexicon.find_sense_id(word_id, name)) is not None:
            return sense_id
        names = ", ".join(repr(each) for each in self.lexicon.get_sense_names(word_id) if each)
        hint = f"its names are {names}" if names else "use a sense id, or name its senses with `msemb edit`"
        raise UnknownWordError(f"{self.words[word_id]!r} has no sense named {name!r:.60}; {hint}")

    def resolve_sense(self, word: str, sense: int | str | None) -> tuple[int, int | None]:
        """Return the word id and the validated sense id, or None for the global vector. `word` may be `bank#1`."""
        if sense is None:
            word, sense = self.split_sense_label(word)
        word_id = self.require_word_id(word)
        if isinstance(sense, str):
            sense = self._require_sense_id(word_id, sense)
        last_sense = int(self.lexicon.sense_counts[word_id]) - 1
        if sense is None and not self.lexicon.has_global_vectors:
            if last_sense:
                raise MsembError(
                    f"{self.name} has no global vectors; choose a sense of {word!r}, from 0 to {last_sense}"
                )
            return word_id, 0
        if sense is not None and not (isinstance(sense, numbers.Integral) and 0 <= sense <= last_sense):
            valid_senses = f"the senses 0 to {last_sense}" if last_sense else "one sense, sense=0"
            raise MsembError(f"sense={sense!r}: {word!r} has {valid_senses}")
        return word_id, sense

    def convert_tokens_to_ids(self, tokens: Sequence[str]) -> list[int]:
        """Return the id of each normalized token, or NO_WORD. Cased imported vectors fall back to lowercase."""
        get_id = self.word_to_id.get
        if self.tokenizer.lowercase or not self.is_imported:
            return list(map(get_id, tokens, repeat(NO_WORD)))
        return [get_id(token, get_id(token.lower(), NO_WORD)) for token in tokens]

    def build_id_tensor(self, *ids: int) -> Tensor:
        return torch.tensor(ids, dtype=torch.long, device=self.lexicon.device)

    def split_text(self, text: TextOrTokens) -> list[str]:
        """Return `[separator, token, separator, ..., separator]`. A token list is treated as joined by spaces."""
        if isinstance(text, str):
            return self.tokenizer.split(text)
        segments = [segment for token in _validate_tokens(text) for segment in (token, " ")]
        return self.tokenizer.join_phrases(["", *segments[:-1], ""]) if segments else [""]

    def encode_text(self, text: TextOrTokens) -> list[int]:
        """Return the ids of the in-vocabulary words of `text`."""
        if isinstance(text, str):
            if self.tokenizer.keeps_contractions:
                text = join_contractions(text, lambda word: self.find_word_id(word) != NO_WORD)
            return _drop_unknown(self.convert_tokens_to_ids(self.tokenizer.tokenize(text)))
        return _drop_unknown(self.convert_tokens_to_ids(self.tokenizer.normalize_all(self.split_text(text)[1::2])))

    def encode_context(self, left: str, right: str, target: str = "") -> TargetContext:
        """Encode the texts `left` and `right` that surround the text `target`."""
        return TargetContext(self.encode_text(left), self.encode_text(right), left, target, right)

    def locate_target(self, word_id: int, context: TextOrTokens) -> TargetContext:
        """Encode `context` around its `<b>…</b>` span, or else around the first occurrence of `word_id`.

        If the word is absent, it is placed in the middle, provided that the whole context then fits in the window.
        """
        word = self.words[word_id]
        if isinstance(context, str):
            if sides := find_target(word, context):
                return self.encode_context(sides.left, sides.right, sides.target)
            if TARGET_TAG_PATTERN.search(context):
                raise MsembError(f"context={context!r:.60}: expected exactly one word marked <b>like this</b>")
        segments = self.split_text(context)
        token_ids = self.convert_tokens_to_ids(self.tokenizer.normalize_all(segments[1::2]))
        if word_id not in token_ids:
            known_indices = [index for index, token_id in enumerate(token_ids) if token_id != NO_WORD]
            if len(known_indices) > 2 * self.rule.width:
                raise MsembError(f"{word!r} is not in the context; mark its form there as <b>word</b>")
            middle_index = known_indices[len(known_indices) // 2] if known_indices else 0
            token_ids.insert(middle_index, word_id)
            segments[2 * middle_index + 1 : 2 * middle_index + 1] = word, " "
        index = token_ids.index(word_id)
        return TargetContext(
            _drop_unknown(token_ids[:index]),
            _drop_unknown(token_ids[index + 1 :]),
            "".join(segments[: 2 * index + 1]),
            segments[2 * index + 1],
            "".join(segments[2 * index + 2 :]),
        )

    def build_context_batch(self, contexts: Sequence[TargetContext], width: int | None = None) -> ContextBatch:
        """Return `contexts` as a batch on the model's device, with `width` words per side (default: the rule's)."""
        return ContextBatch.from_sides(
            [(context.left_ids, context.right_ids) for context in contexts],
            width or self.rule.width,
            lambda rows: [contexts[row].to_target_text() for row in rows],
        ).to(self.lexicon.device)

    def validate_can_disambiguate(self) -> None:
        if not self.can_disambiguate:
            raise MsembError(
                f"{self.name} has no global vectors to encode a context with, so it cannot choose a sense. "
                "Use a file that has both `bank` and `bank#0` rows"
            )

    def compute_probabilities(self, word_ids: Tensor, contexts: ContextBatch) -> Tensor:
        """Return sense probabilities `[n, senses]`, zero-padded to the largest sense count among `word_ids` `[n]`."""
        return self.rule.compute_probabilities(self.lexicon, word_ids, contexts)


def _validate_tokens(tokens: Iterable[str]) -> list[str]:
    """Return `tokens` as a list. A mapping is rejected, since iterating over it would silently yield its keys."""
    if isinstance(tokens, Iterable) and not isinstance(tokens, Mapping):
        token_list = list(tokens)
        if all(isinstance(token, str) for token in token_list):
            return token_list
    raise MsembError(f"expected a text or a list of tokens (str), found {tokens!r:.60}")


def _drop_unknown(word_ids: list[int]) -> list[int]:
    return [word_id for word_id in word_ids if word_id != NO_WORD]
