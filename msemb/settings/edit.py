"""The settings of `msemb edit` and `Model.edit_senses`."""

from msemb.errors import MsembError
from msemb.settings.commands import CheckpointSettings
from msemb.settings.schema import define_setting


class EditSettings(CheckpointSettings):
    out: str | None = define_setting(None, "The new checkpoint's directory (null: a new one under checkpoints/).")
    word: list[str] | None = define_setting(
        None, "The word to edit. For threshold and labels it may be a [list] (null: every word in labels)."
    )
    merge: list[str] | None = define_setting(None, "The senses to merge into one, by id or name, as in [0,2].")
    names: str | None = define_setting(
        None, "Sense names, as in '{0:finance,1:river}'. An empty name, as in '{0:\"\"}', removes one."
    )
    threshold: float | None = define_setting(
        None, "Cluster the word's contexts again at this merge threshold; higher values give finer senses.", ge=-1, le=1
    )
    labels: str | None = define_setting(
        None, "A CSV or TSV file of word, context and sense: a corrected concordance, or a few sentences per sense."
    )
    keep_senses: bool | None = define_setting(
        None,
        "labels: keep the word's other senses beside the labeled ones "
        "(null: only if the word has one label, in a file that is not a concordance).",
    )
    columns: str | None = define_setting(
        None, "labels: the header or number of each role's column, as in '{word:lemma,context:sentence,sense:label}'."
    )

    def validate_operations(self) -> None:
        """Raise `MsembError` unless the settings describe one edit."""
        operations = [key for key in ("merge", "threshold", "labels") if getattr(self, key) is not None]
        if not operations and self.names is None:
            raise MsembError("nothing to edit: set merge=[0,2], names='{0:finance}', threshold=0.7 or labels=FILE")
        if len(operations) > 1:
            raise MsembError(f"{' and '.join(operations)} can't be combined; apply them in separate edits")
        if self.word is None and (self.labels is None or self.names is not None):
            raise MsembError("word is required: set the word to edit, as in word=bank")
        if self.merge and len(self.merge) < 2:
            raise MsembError(f"merge={self.merge[0]}: expected two or more distinct senses, as in merge=[0,2]")
        if len(self.word or ()) > 1 and (self.merge or self.names):
            raise MsembError("merge and names apply to one word, but word= is a list; edit each word separately")
        if self.labels is None and (self.keep_senses is not None or self.columns):
            raise MsembError("keep_senses and columns apply only with labels=FILE")
