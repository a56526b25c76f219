"""Read R's expression grammar, as people type it."""

import math
import re
import unicodedata
from typing import NamedTuple

from stattree.data.formulas.evaluation import SPECIAL_FORMS, TOO_DEEP, check
from stattree.data.formulas.functions import FUNCTIONS
from stattree.data.formulas.syntax import (
    BINARY,
    COMPARISONS,
    CONSTANTS,
    ESCAPES,
    UNARY,
    Call,
    Column,
    Expression,
    Number,
    Text,
)
from stattree.data.limits import LARGEST_EXACT, MAX_NESTING
from stattree.errors import FormulaError

_WIDE_SYMBOLS = "～〜＋－−＊／＾（），、＜＞＝！＆｜｛｝≤≥≦≧≠"
_NAME_CHARACTER = rf"(?:[\w.]|[^\x00-\x7f\s“”‘’{_WIDE_SYMBOLS}])"
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<number>(?:0[xX][0-9a-fA-F]+|(?:\d+[.．]?\d*|\.\d+)(?:[eE][+-]?\d+)?)L?
        (?!{_NAME_CHARACTER}))
    | (?:(?:base|stats|survival)::)?(?P<name>{_NAME_CHARACTER}+)
    | (?P<backticked>`(?:[^`\\]|\\.)*`)
    | (?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|“[^”]*”|‘[^’]*’)
    | (?P<symbol>%[^%\s]*%|[<>=!＜＞＝！][=＝]|\*\*|&&|\|\||::|\S)
    | (?P<end>\Z))""",
    re.VERBOSE | re.DOTALL,
)
# Japanese headers often carry a unit in full-width brackets: 保険料（円）.
_UNIT = re.compile(rf"(?:（{_NAME_CHARACTER}*）{_NAME_CHARACTER}*)+")
_ESCAPE = re.compile(
    r"\\(?:(?P<octal>[0-7]{1,3})|(?P<hex>x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}"
    r"|[uU]\{[0-9a-fA-F]{1,8}\})|(?P<other>.))",
    re.DOTALL,
)
_SPELLINGS = {
    "〜": "~",
    "−": "-",
    "、": ",",
    "≤": "<=",
    "≦": "<=",
    "≥": ">=",
    "≧": ">=",
    "**": "^",
}
_WORDS: dict[str, Expression] = {
    **{word: Call(word) for word in CONSTANTS},
    "Inf": Number(math.inf),
    "NaN": Call("NA"),
}
_SHORT_TRUTH = {"T": Call("TRUE"), "F": Call("FALSE")}
_ADVICE = {
    "=": "Write == to compare.",
    "&&": "Write &.",
    "||": "Write |.",
    "$": "Name the column alone, without its table.",
    **dict.fromkeys("\"'`“‘", "The quotation is not closed."),
}
_BACKTICKS = "Put a column name with spaces or symbols in backticks: `my column`."


class Token(NamedTuple):
    """`kind` is a group of the token pattern. A symbol's text is in its plain spelling."""

    kind: str
    text: str
    start: int
    end: int


def parse_expression(text: str) -> Expression:
    """Read one R expression, such as `log(premium / 12)`."""
    return check(Parser(text).whole())


class Parser:
    """A precedence-climbing parser. A chain such as `a + b + ...` takes no recursion."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise FormulaError(f"A formula or rule must be text, not {type(text).__name__}.")
        self.text = text
        self.depth = 0
        self.long_numbers: dict[int, tuple[Number, str]] = {}
        self.token = self.read(0)

    def read(self, position: int) -> Token:
        match = _TOKEN.match(self.text, position)
        assert match is not None
        kind = str(match.lastgroup)
        text, end = match[kind], match.end()
        if kind == "symbol":
            text = _SPELLINGS.get(text) or unicodedata.normalize("NFKC", text)
        elif kind == "name" and not self.is_keyword(text) and (unit := _UNIT.match(self.text, end)):
            text, end = text + unit[0], unit.end()
        return Token(kind, text, match.start(kind), end)

    def is_keyword(self, word: str) -> bool:
        return word in FUNCTIONS or word in SPECIAL_FORMS

    def advance(self) -> Token:
        token, self.token = self.token, self.read(self.token.end)
        return token

    def at(self, symbol: str) -> bool:
        return self.token.kind == "symbol" and self.token.text == symbol

    def accept(self, symbol: str) -> bool:
        if found := self.at(symbol):
            self.advance()
        return found

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise self.unexpected(f"A {symbol!r} is missing." if self.token.kind == "end" else "")

    def unexpected(self, advice: str = "") -> FormulaError:
        token = self.token
        before = self.text[max(0, token.start - 40) : token.start].strip()
        place = f"after {before!r}" if before else "at the start"
        if token.kind == "end":
            problem = f"The text ends too soon, {place}." if before else "The text is empty."
            return FormulaError(f"{problem} {advice}".strip())
        if len(token.text) > 1 and token.text[0] == "%":
            return FormulaError(f"The operator {token.text} is not supported.")
        advice = advice or _ADVICE.get(token.text, _BACKTICKS)
        return FormulaError(f"Unexpected {token.text[:40]!r} {place}. {advice}")

    def whole(self) -> Expression:
        expression = self.expression()
        if self.token.kind != "end":
            raise self.unexpected()
        return expression

    def expression(self, least: int = 0) -> Expression:
        """Read on while operators bind at least as tightly as `least`."""
        self.depth += 1
        if self.depth > MAX_NESTING + 1:
            raise FormulaError(TOO_DEEP)
        left = self.operand()
        while (longer := self.extend(left, least)) is not None:
            left = longer
        self.depth -= 1
        return left

    def extend(self, left: Expression, least: int) -> Expression | None:
        """Apply the next operator to `left`, if there is one that binds tightly enough."""
        operator = self.token.text
        if self.token.kind != "symbol" or BINARY.get(operator, -1) < least:
            return None
        self.advance()
        right = self.expression(BINARY[operator] + (operator != "^"))
        if operator in COMPARISONS and any(map(self.at, COMPARISONS)):
            raise self.unexpected("Join two comparisons with &.")
        return self.comparison(operator, left, right)

    def comparison(self, operator: str, left: Expression, right: Expression) -> Call:
        """An operation in which a whole number that is too long for a float keeps its digits."""
        if operator in COMPARISONS or operator == "%in%":
            left, right = self.in_full(left), self.in_full(right)
        return Call(operator, (left, right))

    def in_full(self, operand: Expression) -> Expression:
        match operand:
            case Number() if id(operand) in self.long_numbers:
                return Text(self.long_numbers[id(operand)][1])
            case Call("-", (Number() as number,)) if id(number) in self.long_numbers:
                return Text("-" + self.long_numbers[id(number)][1])
            case Call("c", arguments):
                return Call("c", tuple(map(self.in_full, arguments)), operand.names)
        return operand

    def operand(self) -> Expression:
        kind, text = self.token.kind, self.token.text
        if kind == "symbol" and text in UNARY:
            self.advance()
            return Call(text, (self.expression(UNARY[text]),))
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return Call("(", (inner,))
        if kind in ("symbol", "end"):
            raise self.unexpected()
        self.advance()
        if kind == "number":
            digits = unicodedata.normalize("NFKC", text).removesuffix("L")
            number = Number(float.fromhex(digits[:200]) if "x" in digits.lower() else float(digits))
            if digits.isdecimal() and number.value >= LARGEST_EXACT:
                self.long_numbers[id(number)] = number, digits
            return number
        if kind == "text":
            return Text(_unquote(text))
        if kind == "backticked":
            return Column(_unquote(text))
        if text in _WORDS:
            return _WORDS[text]
        if self.at("::"):
            raise FormulaError(f"Functions of the package {text} are not supported.")
        return self.call(text) if self.accept("(") else Column(text)

    def call(self, function: str) -> Call:
        arguments: list[Expression] = []
        names = []
        while not self.accept(")"):
            if self.token.kind == "end":
                self.expect(")")
            if arguments:
                self.expect(",")
            name = self.argument_name(function)
            argument = self.expression()
            if name not in ("", "x", "time", "event") and isinstance(argument, Column):
                argument = _SHORT_TRUTH.get(argument.name, argument)
            names.append(name)
            arguments.append(argument)
        return Call(function, tuple(arguments), tuple(names) if any(names) else ())

    def argument_name(self, function: str) -> str:
        if self.token.kind != "name" or self.read(self.token.end)[:2] != ("symbol", "="):
            return ""
        name = self.advance().text
        self.advance()
        return name


def _unquote(token: str) -> str:
    def character(escape: re.Match[str]) -> str:
        if other := escape["other"]:
            if other not in ESCAPES and other not in "\\\"'` ":
                raise FormulaError(f"Unknown escape {escape[0]} in {token}. Write \\\\ for \\.")
            return ESCAPES.get(other, other)
        code = int(escape["octal"], 8) if escape["octal"] else int(escape["hex"].strip("xuU{}"), 16)
        if code > 0x10FFFF:
            raise FormulaError(f"{escape[0]} in {token} is not a character.")
        return chr(code)

    return _ESCAPE.sub(character, token[1:-1])
