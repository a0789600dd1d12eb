"""What an export loses of the model's tagging."""

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.models import InferenceRule
from msemb.models.lexicon import WORD_WEIGHTS_KEY


def describe_tagging_loss(model: SenseVectors, format: str, vectors: str, max_words: int | None) -> str | None:
    """Return a warning if the export can't reproduce the tags of `model`, or else None."""
    lexicon = model.lexicon
    if not (lexicon.is_polysemous.any() and model.can_disambiguate):
        return None
    if format == "compact":
        if max_words is None or max_words >= len(model.words):
            return None
        return (
            f"max_words={max_words} omits {len(model.words) - max_words:,} words. They are skipped in contexts, so "
            f"some tags will differ from those of {model.name}."
        )
    if vectors == "global":
        cause = "vectors=global omits the senses"
    elif format == "projector":
        cause = "format=projector is only for visualization"
    elif vectors == "senses":
        cause = "vectors=senses omits the global vectors, which encode the contexts"
    elif model.is_imported and (format == "mssg" or lexicon.centroids is None):
        return None
    elif format == "mssg" and _has_default_rule(model):
        cause = "format=mssg omits its tokenizer and shares, so they agree only for tokenized text with context words"
    else:
        cause = f"format={format} omits the parameters that choose a sense in context, so many tags will differ"
    names = ", and the sense names" if lexicon.sense_names else ""
    return f"This export can't reproduce the tags of {model.name}: {cause}. format=compact preserves the tags{names}."


def _has_default_rule(model: SenseVectors) -> bool:
    """Return whether `model` chooses senses as imported vectors do: by the unweighted mean of the default window."""
    rule = model.rule
    return (
        rule.averages_global_vectors
        and type(rule).posterior is InferenceRule.posterior
        and rule.width == InferenceRule().width
        and WORD_WEIGHTS_KEY not in model.lexicon.extras
    )
