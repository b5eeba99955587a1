"""Reads the first number in a text, however its country writes prices.

The library price-parser is not used, because `::number` also reads ratings, discounts and weights:
it drops a minus sign, reads 0.125 as 125, and skips 20%.
"""

import regex

POINT = "\ue000"  # in a text, a decimal point that cannot be taken for a separator of thousands

_FREE = frozenset({"free", "gratis", "grátis", "gratuit", "gratuito", "kostenlos"})
_MAX_WHOLE_DIGITS = 100  # a longer run of digits is no quantity, and Python refuses a very long one
_OTHER_FORMS = str.maketrans(
    dict.fromkeys("\u2212\u2013\uff0d", "-")
    | dict.fromkeys("\uff0e\u066b", ".")
    | dict.fromkeys("\uff0c\u066c", ",")
    | {"\u2019": "'"}
    | dict.fromkeys("\u200b\u200e\u200f\u2060")  # invisible
)
# What is around raised cents, as in "19,€ ⁹⁹", and the euro sign in "35€99" but not in "35€20€".
_BEFORE_CENTS = regex.compile(
    rf"(?<=\d)(?:[.,]? ?\p{{Sc}}? ?{POINT} ?[.,]?|€(?=\d\d(?!\d|[\d.,]* ?€)))"
)
_NUMBER = regex.compile(
    r"""
    # A hyphen is a minus sign in "-5", "-$5" and "-EUR 5", but not in "SKU-5" or "Tea - $5".
    (?P<minus> (?: ^-[ ] | (?<![\w-])- ) (?: (?:[A-Z]{0,3}\p{Sc}|[A-Z]{3})[ ]? )? )?
    (?: (?P<whole> (?!0) \d{1,3} (?:,\d\d(?=,)){0,9}  # India writes 1,29,999
                   (?P<separator>[ '.,]) \d{3} (?:(?P=separator)\d{3})* (?!\d)
                 | \d+ )
        (?: [.,\ue000] (?P<fraction>\d+) )?
      | (?<![\w.]) \. (?P<fraction>\d+) )
    """,
    regex.VERBOSE,
)


def first_number(text: str, decimal_mark: str | None = None) -> int | float | None:
    """Return the first number, or 0 if the text only says "Free", or else None.

    A point or comma before exactly three digits separates thousands, unless it is `decimal_mark`.
    """
    text = " ".join(text.translate(_OTHER_FORMS).split())
    if decimal_mark:
        text = regex.sub(rf"(?<=\d)[{decimal_mark}](?=\d)", POINT, text)
    if (found := _NUMBER.search(_BEFORE_CENTS.sub(POINT, text))) is None:
        return 0 if text.lower().strip("!.*") in _FREE else None
    whole = regex.sub(r"\D", "", found["whole"] or "0")
    if len(whole) > _MAX_WHOLE_DIGITS:
        return None
    number = float(f"{whole}.{found['fraction']}") if found["fraction"] else int(whole)
    return -number if found["minus"] else number
