"""A Numba kernel that joins runs of letters and digits into words, equivalent to the pattern in `corpus.word_rules`.

`text` is always valid UTF-8 as uint8 `[bytes]`, followed by zero padding. `class_flags` is uint16 `[code points]`.
"""

import numpy as np
from numba import njit

# Bit i of `class_flags` is field i of `WordClasses`. `find_token_boundaries` reads the first two bits.
_EXTEND, _INVISIBLE, _LETTER, _HEBREW_LETTER, _NUMERIC, _MID_LETTER, _MID_NUMBER, _CONNECTOR, _APOSTROPHE = (
    1 << bit for bit in range(2, 11)
)
_LF, _SPACE, _DOUBLE_QUOTE, _SINGLE_QUOTE, _LOWERCASE_A, _LOWERCASE_S, _LOWERCASE_Z = b"\n \"'asz"

_compile_kernel = njit(cache=True, nogil=True)
# Inlining avoids reference counting of the array arguments.
_compile_inline = njit(inline="always")


@_compile_inline
def _read_flags(text: np.ndarray, offset: int, class_flags: np.ndarray) -> tuple[int, int]:
    """Return the flags of the character at `offset`, and the offset of the next character."""
    code_point, width = np.int64(text[offset]), 1
    if code_point >= 0x80:
        width = 2 + int(code_point >= 0xE0) + int(code_point >= 0xF0)
        code_point &= 0x7F >> width
        for byte_index in range(1, width):
            code_point = (code_point << 6) | (text[offset + byte_index] & 0x3F)
    return class_flags[code_point], offset + width


@_compile_inline
def _find_previous_character(text: np.ndarray, offset: int) -> int:
    offset -= 1
    while text[offset] & 0xC0 == 0x80:
        offset -= 1
    return offset


@_compile_inline
def _read_last_base_flags(text: np.ndarray, run_end: int, class_flags: np.ndarray) -> int:
    """Return the flags of the last character of a run, ignoring combining marks and format characters."""
    flags = _EXTEND
    while flags & _EXTEND:
        run_end = _find_previous_character(text, run_end)
        flags, _ = _read_flags(text, run_end, class_flags)
    return flags


@_compile_inline
def _pack_letters(text: np.ndarray, start: int, end: int, class_flags: np.ndarray) -> int:
    """Return the lowercased visible characters of a run as a big-endian integer; 0 unless 1 to 8 ASCII letters."""
    packed = 0
    while start < end:
        letter = np.int64(text[start]) | 0x20
        flags, start = _read_flags(text, start, class_flags)
        if not flags & _INVISIBLE:
            is_valid = _LOWERCASE_A <= letter <= _LOWERCASE_Z and packed >> 56 == 0
            packed, start = (packed << 8 | letter, start) if is_valid else (0, end)  # type: ignore[assignment]
    return packed


@_compile_inline
def _is_joiner(text: np.ndarray, start: int, end: int, class_flags: np.ndarray) -> bool:
    """Return whether `text[start:end]`, the text between two runs, joins them."""
    middle_flags, offset = _read_flags(text, start, class_flags)
    allowed_flags = _EXTEND | (middle_flags & _CONNECTOR)
    is_single_character = True
    while is_single_character and offset < end:
        flags, offset = _read_flags(text, offset, class_flags)
        is_single_character = flags & allowed_flags != 0
    side_flags = _read_last_base_flags(text, start, class_flags) & _read_flags(text, end, class_flags)[0]
    return is_single_character and (
        middle_flags & _CONNECTOR != 0
        or (middle_flags & _MID_LETTER != 0 and side_flags & _LETTER != 0)
        or (middle_flags & _MID_NUMBER != 0 and side_flags & _NUMERIC != 0)
        or (text[start] == _DOUBLE_QUOTE and side_flags & _HEBREW_LETTER != 0)
    )


@_compile_kernel
def join_runs(text: np.ndarray, class_flags: np.ndarray, elisions: np.ndarray, boundaries: np.ndarray) -> int:
    """Replace the boundaries of runs with those of words, in place, and return the number of offsets written.

    Args:
        text: uint8 `[bytes + padding]`.
        class_flags: uint16 `[code points]`.
        elisions: int64 `[elisions]`, in the format of `_pack_letters`.
        boundaries: int64 `[2 * runs]`, alternating start and end offsets; overwritten.
    """
    boundary_count, previous_run_end, is_word_open = 0, 0, False
    for index in range(0, len(boundaries), 2):
        start, end = boundaries[index], boundaries[index + 1]
        word_start, word_end, is_joined, can_continue = start, end, False, True
        if start > previous_run_end and text[start - 1] != _SPACE and text[start - 1] != _LF:
            previous_start = _find_previous_character(text, start)
            if (
                text[start] | 0x20 == _LOWERCASE_S
                and _read_flags(text, previous_start, class_flags)[0] & _APOSTROPHE
                and _pack_letters(text, start, end, class_flags) == _LOWERCASE_S
            ):
                word_start, can_continue = previous_start, False
                if boundary_count:  # The previous word gives up its final apostrophe, if it is the same one.
                    boundaries[boundary_count - 1] = min(boundaries[boundary_count - 1], word_start)
            elif is_word_open:
                is_joined = _is_joiner(text, previous_run_end, start, class_flags)
        if can_continue and (text[end] == _SINGLE_QUOTE or text[end] >= 0x80):
            flags, apostrophe_end = _read_flags(text, end, class_flags)
            if flags & _APOSTROPHE:
                packed, is_elision = 0 if is_joined else _pack_letters(text, start, end, class_flags), False
                for elision_index in range(len(elisions)):  # Branchless, so that it is vectorized.
                    is_elision |= elisions[elision_index] == packed
                if is_elision:
                    word_end, can_continue = apostrophe_end, False
                if text[end] == _SINGLE_QUOTE and _read_last_base_flags(text, end, class_flags) & _HEBREW_LETTER:
                    word_end = apostrophe_end
        if not is_joined:
            boundaries[boundary_count] = word_start
            boundary_count += 2
        boundaries[boundary_count - 1] = word_end
        previous_run_end, is_word_open = end, can_continue
    return boundary_count
