"""Unquoted YAML scalars, as kubectl reads them: YAML 1.1's booleans and octals, but no dates and no base 60."""

import math
import re

Scalar = str | int | float | bool | None


def _spellings(*words: str) -> list[str]:
    return [spelling for word in words for spelling in (word, word.title(), word.upper())]


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("y", "yes", "on", "true"), True),
    **dict.fromkeys(_spellings("n", "no", "off", "false"), False),
    **dict.fromkeys(_spellings("", "~", "null"), None),
}
_PREFIXED = re.compile(r"[-+]?0(?:[xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_DECIMAL = re.compile(r"[-+]?[0-9]{1,19}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_INTEGER_LIMIT = 1 << 63


def plain_scalar(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    for pattern, base in ((_PREFIXED, 0), (_OCTAL, 8), (_DECIMAL, 10)):
        if pattern.fullmatch(digits) and abs(integer := int(digits, base)) < _INTEGER_LIMIT:
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # kubectl passes YAML through JSON, where 3.0 becomes 3.
        return int(number) if number.is_integer() and abs(number) < _INTEGER_LIMIT else number
    return text


def as_key(scalar: Scalar) -> str:
    return scalar if isinstance(scalar, str) else str(scalar).lower()
