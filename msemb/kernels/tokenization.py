"""Numba kernels that scan UTF-8 text and intern tokens. Unsigned indices avoid Numba's negative-index checks."""

import numpy as np
from numba import njit
from numpy import uint64 as u64

# `intern_tokens` loads eight bytes at a time, so its byte arrays need this much padding at the end.
PADDING_BYTES = 8

_compile_kernel = njit(cache=True, nogil=True)


@_compile_kernel
def find_token_boundaries(text: np.ndarray, character_flags: np.ndarray, boundaries: np.ndarray) -> int:
    """Find the start and end offset of each token, and return the number of offsets written.

    Args:
        text: uint8 `[bytes]`, valid UTF-8.
        character_flags: uint16 `[code points]`; bit 0 is set if a character can start a token, and bit 1 if it can
            continue one.
        boundaries: int64 `[bytes + 2]`, overwritten with alternating start and end offsets.
    """
    byte_count, offset, boundary_count, was_in_token = u64(len(text)), u64(0), u64(0), u64(0)
    while offset < byte_count:
        code_point, width = u64(text[offset]), u64(1)
        if code_point >= u64(0x80):
            width = u64(2) + u64(code_point >= u64(0xE0)) + u64(code_point >= u64(0xF0))
            code_point &= u64(0x7F) >> width
            byte_index = u64(1)
            while byte_index < width:
                code_point = (code_point << u64(6)) | (u64(text[offset + byte_index]) & u64(0x3F))
                byte_index += u64(1)
        # Branchless, because token boundaries defeat branch prediction.
        is_in_token = (u64(character_flags[code_point]) >> was_in_token) & u64(1)
        boundaries[boundary_count] = offset
        boundary_count += is_in_token ^ was_in_token
        was_in_token = is_in_token
        offset += width
    boundaries[boundary_count] = byte_count
    return boundary_count + was_in_token  # type: ignore[return-value]


@_compile_kernel
def _load_uint64(text: np.ndarray, start: u64, end: u64) -> u64:
    """Load the first eight bytes of `text[start:end]`, little-endian and zero-padded. Compiles to a load and a mask."""
    value = u64(0)
    for byte_index in range(8):
        value |= u64(text[start + u64(byte_index)]) << u64(8 * byte_index)
    excess_bytes = u64(0) if end - start > u64(8) else u64(8) - (end - start)
    return value & (u64(0xFFFFFFFFFFFFFFFF) >> (u64(8) * excess_bytes))


@_compile_kernel
def intern_tokens(
    text: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    ids: np.ndarray,
    slots: np.ndarray,
    word_bytes: np.ndarray,
    word_offsets: np.ndarray,
    word_count: int,
) -> int:
    """Look up each token in a hash table, insert the new ones, and return the new word count.

    The caller must reserve capacity for the case in which every token is new.

    Args:
        text: uint8 `[bytes + PADDING_BYTES]`.
        starts: int64 `[tokens]`, the start of each token in `text`.
        ends: int64 `[tokens]`, the end of each token in `text`.
        ids: int64 `[tokens]`, overwritten with the id of each token.
        slots: uint64 `[a power of two, 2]`, the table, with linear probing; updated. A row is the first eight bytes
            of a word, then `length << 32 | id`. An empty row is zero.
        word_bytes: uint8 `[capacity]`, the words, each followed by an LF; appended to.
        word_offsets: int64 `[capacity]`, the start of each word in `word_bytes`, then the end; appended to.
        word_count: The number of words in the table, and so the next id.
    """
    slot_mask, multiplier = u64(len(slots) - 1), u64(0x9E3779B97F4A7C15)
    for token_index in range(len(ids)):
        start, end = u64(starts[token_index]), u64(ends[token_index])
        length = end - start
        prefix = _load_uint64(text, start, end)
        hash_value, offset = prefix * multiplier, u64(8)
        while offset < length:
            hash_value = (hash_value ^ (hash_value >> u64(32)) ^ _load_uint64(text, start + offset, end)) * multiplier
            offset += u64(8)
        slot = ((hash_value ^ (hash_value >> u64(32))) * multiplier) >> u64(32)
        while True:
            slot &= slot_mask
            entry = slots[slot, 1]
            word_id = entry & u64(0xFFFFFFFF)
            if slots[slot, 0] == prefix and entry >> u64(32) == length:
                offset = u64(8)
                while offset < length:
                    word_start = u64(word_offsets[word_id])
                    stored_bytes = _load_uint64(word_bytes, word_start + offset, word_start + length)
                    if stored_bytes != _load_uint64(text, start + offset, end):
                        break
                    offset += u64(8)
                if offset >= length:
                    break
            elif entry == u64(0):
                word_id, write_start, offset = u64(word_count), u64(word_offsets[word_count]), u64(0)
                while offset < length:
                    word_bytes[write_start + offset] = text[start + offset]
                    offset += u64(1)
                word_bytes[write_start + length] = 10  # LF
                word_count += 1
                word_offsets[word_count] = write_start + length + u64(1)
                slots[slot, 0] = prefix
                slots[slot, 1] = (length << u64(32)) | word_id
                break
            slot += u64(1)
        ids[token_index] = word_id
    return word_count
