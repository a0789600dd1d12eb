"""The notes that explain a word's number of senses and their stability."""

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.files import to_portable_path
from msemb.models import SenseStage

MIN_STABLE_SCORE = 0.6
MIN_FAIRLY_STABLE_SCORE = 0.35


def explain_no_senses(model: SenseVectors) -> str | None:
    """Return the reason why no word of `model` can have several senses, or None if there is no such reason."""
    has_stored_senses = bool(model.lexicon.stored_sense_counts.any())
    if model.checkpoint is None:
        return None if has_stored_senses else "The file has one vector per word."
    if model.rule.sense_stage is SenseStage.NONE:
        return f"model={model.checkpoint.settings.model.name} gives every word one sense; model=anchored finds several."
    if not model.checkpoint.summary.is_finished and not has_stored_senses:
        return "The run stopped before it split any word; continue it with resume=true."
    return None


def explain_single_sense(model: SenseVectors, word_id: int) -> str:
    """Return the reason why `word_id` has one sense: it was not a candidate for splitting, or it did not split."""
    if reason := explain_no_senses(model):
        return reason
    if model.checkpoint is None:
        return "The file has one sense for this word."
    settings, examined_mask = model.checkpoint.settings.model, model.lexicon.examined_mask
    no_evidence = "One sense: its contexts were examined, and gave no evidence of two."
    if model.lexicon.stored_sense_counts[word_id] or (examined_mask is not None and examined_mask[word_id]):
        return no_evidence
    if settings.words is not None:
        return f"One sense: it is not in model.words={to_portable_path(settings.words)}, or is too rare to be split."
    if settings.top_words is not None and word_id >= settings.top_words:
        return f"One sense: too rare, as only the model.top_words={settings.top_words} most frequent words are split."
    return no_evidence if examined_mask is None else "One sense: too rare to tell whether it has more."


def rate_stability(score: float) -> str:
    return (
        "stable" if score >= MIN_STABLE_SCORE else "fairly stable" if score >= MIN_FAIRLY_STABLE_SCORE else "unstable"
    )


def explain_stability(score: float | None) -> str:
    """Return the note for a result of `compute_stability`."""
    if score is None:
        return "Stability: unknown, since there are too few contexts to cluster two halves separately."
    rating = rate_stability(score)
    return (
        f"Stability: {score:.2f}, {rating} (agreement between clusterings of two halves of its contexts; 0 is chance)."
    )
