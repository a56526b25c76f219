"""Read rules: R's conditions, and the plainer words in which stattree prints segments."""

import re

from stattree.data.formulas.evaluation import check
from stattree.data.formulas.functions import FUNCTIONS
from stattree.data.formulas.operators import read_number
from stattree.data.formulas.parser import Parser
from stattree.data.formulas.syntax import (
    BINARY,
    COMPARISONS,
    UNARY,
    Call,
    Column,
    Expression,
    Number,
    Text,
    is_operation,
    is_syntactic,
    quoted,
    r_source,
)
from stattree.data.labels import number_label
from stattree.data.limits import LARGEST_EXACT

_CONNECTIVES = {"and": "&", "or": "|"}
_TRUTH = {"true": Call("TRUE"), "false": Call("FALSE")}
_KEYWORDS = (*_CONNECTIVES, *_TRUTH, "not", "in", "is")
_LEVEL_OPERATORS = {"=": "==", "≠": "!="}
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?(?![\w.])", re.ASCII)
_LEVEL_IN_SET = re.compile(r"[^,，、{}｛｝]+")
_LEVEL_WORD = r"(?:[^\s,&|＆｜(){}（）]|\([^()]*\)|（[^（）]*）)+"
_LEVEL_AFTER_EQUALS = re.compile(rf"{_LEVEL_WORD}(?:\s+(?!(?i:and|or)\b){_LEVEL_WORD})*")
# A level with one of these could be taken for part of the rule, by the parser or by a reader.
_CONFUSING = re.compile(r"""^['‘]|[,，、{}｛｝"“`=＝<>＜＞≤≥≦≧≠]|(?:^|\s)(?i:and|or)\b""")


def parse_rule(text: str) -> Expression:
    """Read a condition such as `25 ≤ age < 40 and region in {North, East}`."""
    if isinstance(text, str) and text.lower().split() == ["all", "rows"]:
        return Call("TRUE")
    return check(_RuleParser(text).whole())


def quote_name(name: str) -> str:
    """A column's name as a rule must spell it: in backticks only if it needs them."""
    return quote_variable(Column(name))


def quote_variable(expression: Expression) -> str:
    """A column or a computed variable as a rule must spell it."""
    text = r_source(expression, lambda name: is_syntactic(name) and name.lower() not in _KEYWORDS)
    return f"({text})" if is_operation(expression) else text


def quote_level(label: str) -> str:
    """A level as a rule must spell it: in double quotes only if it needs them."""
    is_plain = (
        label.isprintable()
        and label not in _TRUTH
        and "::" not in label
        and _LEVEL_AFTER_EQUALS.fullmatch(label)
        and not _CONFUSING.search(label)
    )
    return label if is_plain else quoted(label, '"')


def _joined(operator: str, parts: list[Expression]) -> Expression:
    """Join conditions. Long chains are halved, so that their length is not their depth."""
    if len(parts) == 1:
        return parts[0]
    split = len(parts) // 2 if len(parts) > 8 else -1
    return Call(operator, (_joined(operator, parts[:split]), _joined(operator, parts[split:])))


class _RuleParser(Parser):
    def is_keyword(self, word: str) -> bool:
        return word.lower() in _KEYWORDS or super().is_keyword(word)

    def word(self) -> str:
        return self.token.text.lower() if self.token.kind == "name" else ""

    def accept_word(self, word: str) -> bool:
        if found := self.word() == word:
            self.advance()
        return found

    def operator(self) -> str:
        return self.token.text if self.token.kind == "symbol" else _CONNECTIVES.get(self.word(), "")

    def operand(self) -> Expression:
        if self.accept_word("not"):
            return Call("!", (self.expression(UNARY["!"]),))
        if self.word() in _TRUTH:
            return _TRUTH[self.advance().text.lower()]
        if self.word() in _KEYWORDS:
            raise self.unexpected("If it is a column's name, put it in backticks.")
        if date := _DATE.match(self.text, self.token.start):
            self.token = self.read(date.end())
            if date["time"]:
                moment = Text(date[0].replace("T", " "))
                return Call("as.POSIXct", (moment, Text("UTC")), ("", "tz"))
            return Call("as.Date", (Text(date[0]),))
        return super().operand()

    def argument_name(self, function: str) -> str:
        # In ifelse(region = North, 1, 0), the = compares.
        known = FUNCTIONS.get(function)
        if known and self.token.text not in known.parameters.split():
            return ""
        return super().argument_name(function)

    def extend(self, left: Expression, least: int) -> Expression | None:
        operator = self.operator()
        if operator in ("&", "|") and BINARY[operator] >= least:
            parts = [left]
            while self.operator() == operator:
                self.advance()
                parts.append(self.expression(BINARY[operator] + 1))
            return _joined(operator, parts)
        if least <= BINARY["=="]:
            if operator in COMPARISONS:
                return self.comparisons(left)
            if operator in _LEVEL_OPERATORS:
                self.advance()
                return Call(_LEVEL_OPERATORS[operator], (left, self.level(_LEVEL_AFTER_EQUALS)))
            if self.accept_word("is"):
                return self.missingness(left)
            if self.word() in ("in", "not"):
                return self.membership(left)
        return super().extend(left, least)

    def comparisons(self, left: Expression) -> Expression:
        parts: list[Expression] = []
        while self.operator() in COMPARISONS:
            operator = self.advance().text
            right = self.expression(BINARY[operator] + 1)
            parts.append(self.comparison(operator, left, right))
            left = right
        return _joined("&", parts)

    def missingness(self, left: Expression) -> Expression:
        negated = self.accept_word("not")
        if not self.accept_word("missing"):
            raise self.unexpected("Write 'is missing' or 'is not missing', or compare with =.")
        test = Call("is.na", (left,))
        return Call("!", (test,)) if negated else test

    def membership(self, left: Expression) -> Expression:
        negated = self.accept_word("not")
        if not (self.accept_word("in") and self.accept("{")):
            raise self.unexpected("Write 'in {A, B}' or 'not in {A, B}'.")
        levels: list[Expression] = []
        while not self.accept("}"):
            if levels and not self.accept(","):
                raise self.unexpected("Separate levels with commas, and end them with '}'.")
            levels.append(self.level(_LEVEL_IN_SET))
        if any(isinstance(level, Number) for level in levels):
            # c(TRUE, 2) would turn the level TRUE into the level 1.
            levels = [Text(x.function) if isinstance(x, Call) else x for x in levels]
        test = Call("%in%", (left, Call("c", tuple(levels))))
        if not negated:
            return test
        # A gap is in no set, and is not known to be outside one either.
        return Call("&", (Call("!", (test,)), Call("!", (Call("is.na", (left,)),))))

    def level(self, pattern: re.Pattern[str]) -> Expression:
        if self.token.kind in ("text", "backticked"):
            return super().operand()
        match = pattern.match(self.text, self.token.start)
        if match is None or self.token.text in ('"', "'", "“", "`"):
            raise self.unexpected("A level is missing, or its quotation is not closed.")
        self.token = self.read(match.end())
        label = match[0].strip()
        if label in _TRUTH or label in ("TRUE", "FALSE"):
            return _TRUTH[label.lower()]
        value = read_number(label)
        # Any other spelling, such as 007, stays text: a numeric column reads it as a number.
        is_number = label != "NaN" and label == number_label(value)
        is_number &= not (label.lstrip("-").isdecimal() and abs(value) >= LARGEST_EXACT)
        return Number(value) if is_number else Text(label)
