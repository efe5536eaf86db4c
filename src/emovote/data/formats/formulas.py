"""Which cells of a CSV a spreadsheet would run."""

import re

_OPERATOR = r"[-+*/^&=<>]"
_OPERAND = r"""(?:[\w.,%$]++|(?:"[^"]*+")++|\{[^}]*+\})[)\s]*+"""
_ARITHMETIC = rf"(?:[@(\s]|{_OPERATOR}|{_OPERAND}{_OPERATOR})*?"
_CALL = r"[^\W\d][\w.]*+\(|[\w.]++\|[^!]*+!"  # SUM(, or program|'arguments'!
_CELL = r"\$?[A-Za-z]{1,3}\$?\d++"
_OTHER_SHEET = rf"(?:'[^']*+'|[\w.\[\]]++)!{_CELL}\b"
# @al99 is a mention, and "- A1 sauce" an item of a list.
_THIS_SHEET = (
    rf"(?!(?<=@)[A-Z]*[a-z]){_CELL}"
    rf"""(?::{_CELL}|[)%\s]*+(?:\Z|{_OPERATOR}++\s*+[\d"($]))"""
)
FORMULA = re.compile(rf"\s*+(?:=|[-+@]{_ARITHMETIC}(?:{_CALL}|{_OTHER_SHEET}|{_THIS_SHEET}))")
