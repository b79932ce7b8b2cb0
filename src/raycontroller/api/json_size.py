"""Measures JSON before it is parsed. `[],` is three bytes of text, and fifty times that in memory."""

import re

VALUES = b",[{"
OBJECTS = b"{"


def has_more(data: bytes, marks: bytes, most: int) -> bool:
    """Whether more than `most` of `marks`, which is VALUES or OBJECTS, stand outside strings."""
    if len(data) <= most or sum(map(data.count, marks)) <= most:
        return False
    mark = re.escape(marks)
    # Possessive throughout, so that it takes linear time and no memory.
    up_to_a_mark = rb'(?:[^"%b]++|"(?:[^"\\]++|\\.)*+")*+[%b]' % (mark, mark)
    return re.match(rb"(?:%b){%d}+" % (up_to_a_mark, most + 1), data) is not None
