"""SubRip and WebVTT subtitles."""

import html
import re
from collections.abc import Iterator
from itertools import chain

from msemb.corpus.records import Record
from msemb.files.streams import TextStream

_TIMESTAMP = r"(?:\d+:)?\d\d?:\d\d?[,.]\d+"
_TIMING = re.compile(rf"({_TIMESTAMP}) *--> *({_TIMESTAMP})")
SIGNATURE = re.compile(rf"WEBVTT(?:[ \t].*)?\n(?s:.*?){_TIMESTAMP} *-->|\d+ *\n{_TIMING.pattern}")
_WORD_TIMESTAMP = re.compile(rf"<{_TIMESTAMP}>")
_STYLE_MARKUP = re.compile(rf"</?[a-zA-Z][^<>]*>|{_WORD_TIMESTAMP.pattern}|\{{\\[^{{}}]*\}}")


def parse_subtitles(stream: TextStream, text_field: str) -> Iterator[Record]:
    """Yield the text of each cue as one line, with `start` and `end`. The file is one document."""
    timing, start_line = None, 0
    lines: list[str] = []
    last_line, is_rolling = "", False
    for line_number, line in enumerate(chain(stream.iter_lines(), [""]), 1):
        next_timing = _TIMING.match(line.strip())
        if not next_timing and (line.strip() or (line.startswith(" ") and not lines)):
            if timing and line.strip():  # Other lines are cue numbers, headers, notes or styles.
                is_rolling |= bool(_WORD_TIMESTAMP.search(line))
                lines.append(html.unescape(_STYLE_MARKUP.sub("", line)).strip())
            continue
        if next_timing and lines and lines[-1].isdigit():  # No blank line precedes the next cue's number.
            lines.pop()
        # Automatic captions scroll: each cue repeats the last line of the previous one.
        if is_rolling and lines[:1] == [last_line]:
            del lines[0]
        if timing and lines:
            metadata = {"start": timing[1], "end": timing[2]}
            yield Record(start_line, " ".join(lines), metadata=metadata, continues_document=True)
            last_line = lines[-1]
        timing, start_line, lines = next_timing, line_number + 1, []
