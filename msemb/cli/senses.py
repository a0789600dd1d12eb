"""`msemb senses`."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msemb.cli.model_loading import load_model
from msemb.cli.output import open_output
from msemb.cli.runtime import run_command
from msemb.errors import MsembError
from msemb.files import STDIN, get_content_suffix
from msemb.settings.commands import SensesSettings

if TYPE_CHECKING:
    from msemb.inference import Model

logger = logging.getLogger(__name__)

_MAX_LISTED_SENSES = 3
_GLOSS_CANDIDATE_COUNT = 10
_SPREADSHEET_SUFFIXES = (".xlsx", ".xls", ".ods")


def main(argv: Sequence[str]) -> None:
    run_command("senses", SensesSettings, _describe_senses, argv)


def _describe_senses(settings: SensesSettings) -> None:
    suffix = get_content_suffix(settings.out or "")
    if suffix in _SPREADSHEET_SUFFIXES:
        raise MsembError(f"out={settings.out}: {suffix} is not supported; use .csv, which spreadsheets open")
    if suffix in (".csv", ".tsv") and settings.sample is None:
        raise MsembError(f"out={settings.out}: only a concordance is a table; add sample=100, or use .txt")
    with open_output(settings.out, settings.overwrite) as output:
        model = load_model(settings, settings.out).with_context_encoder(settings.context_encoder)
        if settings.sample is not None:
            from msemb.analysis.concordance import write_concordance

            words = settings.word or [word for word, _ in model.ambiguous_words(settings.top)]
            if not words:
                raise MsembError(f"{model.name} has no word with several senses; select words with word=")
            write_concordance(model, words, settings.sample, output, as_csv=suffix == ".csv")
        elif settings.word:
            descriptions = [model.senses(word, settings.examples, settings.neighbors) for word in settings.word]
            print(*descriptions, sep="\n\n\n", file=output)
        else:
            print(*_format_ambiguous_words(model, settings.top), sep="\n", file=output)
    if settings.sample is not None and settings.out and settings.out != STDIN:
        arguments = shlex.join([f"ckpt={model.name}", f"benchmarks={settings.out}"])
        logger.info("Wrote %s. Correct its sense column, then: msemb evaluate %s", settings.out, arguments)


def _format_ambiguous_words(model: "Model", word_count: int) -> Iterator[str]:
    from msemb.analysis.descriptions import iter_sense_outlines
    from msemb.analysis.explanations import explain_no_senses

    if not (ranking := model.ambiguous_words(word_count)):
        yield f"No word of {model.name} has several senses. {explain_no_senses(model) or 'Train on more text.'}"
        return
    yield f"The most clearly ambiguous words of {model.name}; add word=WORD for details.\n"
    width = max(len(word) for word, _ in ranking)
    word_ids = [model.word_to_id[word] for word, _ in ranking]
    outlines = iter_sense_outlines(model, word_ids, _GLOSS_CANDIDATE_COUNT, contrast_count=0)
    for (word, score), senses in zip(ranking, outlines, strict=True):
        has_shares = senses.occurrences is not None
        glosses = [f"{sense.share:.0%} " * has_shares + sense.gloss for sense in senses[:_MAX_LISTED_SENSES]]
        if len(senses) > _MAX_LISTED_SENSES:
            glosses.append(f"{len(senses) - _MAX_LISTED_SENSES} more")
        yield f"{word:{width}}  {score:.2f}  {' | '.join(glosses)}"
