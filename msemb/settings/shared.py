"""The settings that commands without a common base class share."""

from msemb.settings.schema import define_setting

CKPT_ENCODING = define_setting(None, "Text encoding of a vector file, if it differs from encoding.")
MAX_WORDS = define_setting(None, "Load only this many words from the start of a vector file (null: all).", ge=1)
SENSE_SEPARATOR = define_setting(
    None, "The text between word and sense in the keys of a vector file, such as _ for bank_NOUN (null: bank#0)."
)
CONTEXT_ENCODER = define_setting(
    "auto",
    "model=contextual: what disambiguates its words. ridge is far faster, less accurate, and needs no transformers "
    "extra.",
)
TEXT_FIELD = define_setting(None, "The JSON field, or CSV or Parquet column, that contains the text (null: text).")
