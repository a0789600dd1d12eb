"""The result of a comparison."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msemb.analysis.descriptions import iter_sense_outlines
from msemb.comparison.examples import ExampleSampler
from msemb.comparison.groups import Group
from msemb.comparison.intervals import WordShares
from msemb.comparison.output import write_comparison
from msemb.comparison.ranking import WordChange
from msemb.comparison.summary import format_summary
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.files import PathName
from msemb.settings.compare import CompareSettings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]

_NEIGHBOR_COUNT = 10
"""More than a gloss shows, so that senses with common neighbors get different glosses."""


@dataclass(eq=False, repr=False)
class Comparison:
    """Sense shares by group. `changes`, `shares`, `examples` and `groups` are the rows of the CSV files, as dicts."""

    model: SenseVectors
    settings: CompareSettings
    group_name: str
    """The field, or the kind of path, that defines the groups."""
    sorted_groups: list[Group]
    resampling_unit: str
    word_changes: list[WordChange]
    word_shares: dict[str, WordShares]
    requested_words: list[str]
    """The words of the setting `word` that have shares."""
    example_sampler: ExampleSampler
    notes: list[str]
    """Sentences on unknown groups, the resampling unit and words without shares."""
    input_files: list[Path]

    def __repr__(self) -> str:
        return format_summary(self)

    @cached_property
    def changes(self) -> list[Row]:
        """One row per word, the most changed first."""
        return [change._asdict() for change in self.word_changes]

    @cached_property
    def shares(self) -> list[Row]:
        """One row per word, sense and group in which the word occurs. The chosen words are first."""
        return list(self.iter_share_rows())

    @cached_property
    def examples(self) -> list[Row]:
        """Occurrences of each sense of the chosen words in each group, with the target marked in `context`."""
        return [
            {"word": word, "context": example.marked, "sense": sense, "name": name, "group": group.label}
            | {"probability": example.probability, "file": example.file, "line": example.line}
            | {"fields": ", ".join(f"{key}={value}" for key, value in example.shown_metadata.items())}
            for word in self.requested_words
            for sense, name in enumerate(self._get_sense_names(word))
            for group in self.sorted_groups
            for example in self.example_sampler.get_examples(self.model.word_to_id[word], sense, group)
        ]

    @cached_property
    def groups(self) -> list[Row]:
        """One row per group, in order."""
        return [
            {"group": group.label, "document_count": group.document_count, "token_count": group.token_count}
            for group in self.sorted_groups
        ]

    def iter_share_rows(self) -> Iterator[Row]:
        """Yield the rows of `shares` without storing them."""
        for word in dict.fromkeys([*self.requested_words, *(change.word for change in self.word_changes)]):
            if word not in self.word_shares:
                continue
            groups, occurrence_counts, shares, low, high = (values.tolist() for values in self.word_shares[word])
            for sense, name in enumerate(self._get_sense_names(word)):
                for index, group in enumerate(groups):
                    yield {
                        "word": word,
                        "sense": sense,
                        "name": name,
                        "group": self.sorted_groups[group].label,
                        "occurrence_count": occurrence_counts[index],
                        "share": shares[index][sense],
                        "low": low[index][sense],
                        "high": high[index][sense],
                    }

    def describe_senses(self, words: Iterable[str]) -> list[list[str]]:
        """Return, for each sense of each word, its name or else a few related words."""
        word_ids = [self.model.word_to_id[word] for word in words]
        outlines = iter_sense_outlines(self.model, word_ids, _NEIGHBOR_COUNT, contrast_count=0) if word_ids else ()
        return [[sense.gloss for sense in senses] for senses in outlines]

    def plot(self, word: str) -> "Figure":
        """Return a Matplotlib figure of a word's sense shares: lines if the groups are ordered, and otherwise bars.

        Args:
            word: Any word that has rows in `shares`.
        """
        from msemb.comparison.figures import plot_shares

        word = self.model.words[self.model.require_word_id(word)]
        if word not in self.word_shares:
            raise MsembError(f"{word!r} has no shares to plot: it has one sense, or is not in the corpus")
        return plot_shares(self, word)

    def save(self, directory: PathName, overwrite: bool = False) -> list[Path]:
        """Write the files of `msemb compare`, and return their paths.

        Args:
            directory: The output directory.
            overwrite: Whether to replace the files of a previous comparison.
        """
        return write_comparison(self, directory, overwrite)

    def _get_sense_names(self, word: str) -> tuple[str | None, ...]:
        return self.model.lexicon.get_sense_names(self.model.word_to_id[word])
