"""Columns whose values name a person or a policy, and so stay out of what is saved."""

import re
from collections.abc import Sequence

from stattree.data.labels import is_digest

_HOLDER = "policy|pol|contract|customer|client|claim|member|user|insured|holder|account|person"
_PERSONAL_NAME = re.compile(
    rf"(?i)({_HOLDER})[ _.-]?(id|no|nr|num|number|ref|name)\.?$"
    r"|^((first|last|full|sur|given|family)[ _.-]?)?name$"
    r"|e[ _.-]?mail([ _.-]?address)?$|phone([ _.-]?(no|number))?$|^(ssn|iban|address)$"
    r"|氏名|名前|メール|電話番号|(証券|契約|顧客|会員)(番号|ID)|(契約者|被保険者|顧客)名$"
)
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
# Fewer values than this are kinds of row, whatever the column is called.
_LEAST_VALUES = 20
_MANY_VALUES = 50
_ROWS_TO_A_VALUE = 5


def is_identifier(name: str, levels: Sequence[str], rows: float) -> bool:
    """Whether text is e-mail addresses, is named as a person's or policy's, or hardly repeats."""
    first = levels[:_MANY_VALUES]
    if first and all(map(is_digest, first)):
        return True
    if 2 * sum(bool(_ADDRESS.fullmatch(level)) for level in first) > len(first):
        return True
    if len(levels) >= _LEAST_VALUES and _PERSONAL_NAME.search(name):
        return True
    return len(levels) > max(_MANY_VALUES, rows / _ROWS_TO_A_VALUE)
