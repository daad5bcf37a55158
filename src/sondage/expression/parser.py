"""From text to a tree, by recursive descent.

comparisons = sum relation sum {relation sum}
sum         = product {("+" | "-") product}
product     = signed {("*" | "/") signed}
signed      = ("+" | "-") signed | atom ["²" | "³"] [("**" | "^") signed]
atom        = number | name | "`" any text "`" | function "(" sum {"," sum} ")" | "(" sum ")"
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple, NoReturn, cast, get_args

from sondage import limits
from sondage.errors import SondageError, nearest
from sondage.expression.tree import FUNCTIONS, PI, Apply, Comparison, Expression, Name, Number, Relation

_TOKEN = re.compile(
    r"(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)|`(?P<quoted>[^`]+)`"
    r"|(?P<sign>\*\*|[<>=]=?|[-+*/^(),²³≤≥×·−÷])"
)
_SIGNS = {"^": "**", "=": "==", "≤": "<=", "≥": ">=", "×": "*", "·": "*", "−": "-", "÷": "/"}
_ALIASES = {
    "ln": "log",
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
    "pow": "**",
}
_RELATIONS = get_args(Relation)


def parse(text: str, known: Iterable[str] = ()) -> Expression:
    """Read a formula. `known` names, such as the factors, take precedence over `pi` and sharpen messages."""
    parser = _Parser(text, known)
    tree = parser.sum()
    if parser.token.kind in _RELATIONS:
        parser.fail("a formula holds no comparison; give the right-hand side alone")
    parser.expect("end")
    parser.check_backticks(tree)
    return tree


def parse_comparisons(text: str, known: Iterable[str] = ()) -> tuple[Comparison, ...]:
    """Read a constraint. A chain such as `0 <= a - b <= 5` gives one comparison for each link."""
    parser = _Parser(text, known)
    left, links = parser.sum(), []
    while parser.token.kind in _RELATIONS:
        relation = cast(Relation, parser.take().kind)
        right = parser.sum()
        links.append(Comparison(left, relation, right))
        left = right
    parser.expect("end")
    if not links:
        parser.fail("a constraint needs <=, >= or ==")
    parser.check_backticks(*(link.excess for link in links))
    return tuple(links)


class _Token(NamedTuple):
    kind: str  # "number", "word", "quoted", "end", or the sign itself
    text: str
    start: int


class _Parser:
    def __init__(self, text: str, known: Iterable[str]) -> None:
        if len(text) > limits.EXPRESSION_LENGTH:
            raise SondageError(
                f"The expression {text[:30]!r}... has {len(text):,} characters; "
                f"shorten it to {limits.EXPRESSION_LENGTH:,} or fewer."
            )
        self.text = unicodedata.normalize("NFC", text)
        self.known = {unicodedata.normalize("NFC", name): name for name in known}
        self.nesting = 0
        self.depths: dict[int, int] = {}  # of each Apply made so far, by identity
        self.tokens = self.scan()
        self.token = next(self.tokens)

    def scan(self) -> Iterator[_Token]:
        text, at = self.text, 0
        while at < len(text):
            end = at + 1
            if found := _TOKEN.match(text, at):
                kind, end = str(found.lastgroup), found.end()
                word = found[kind]
                yield _Token(_SIGNS.get(word, word) if kind == "sign" else kind, word, at)
            elif text[at].isidentifier():
                while end < len(text) and f"_{text[end]}".isidentifier() and text[end] != "·":
                    end += 1
                yield _Token("word", text[at:end], at)
            elif text[at] == "`":
                self.fail("backticks go in pairs, around a name", at)
            elif text[at] in "'\"":
                self.fail("an expression holds numbers and names alone; a name is quoted with backticks", at)
            elif not text[at].isspace():
                self.fail(f"{text[at]!r} has no meaning here", at)
            at = end
        while True:
            yield _Token("end", "", len(text))

    def take(self) -> _Token:
        taken, self.token = self.token, next(self.tokens)
        return taken

    def expect(self, kind: str) -> None:
        found = self.token
        if found.kind == kind:
            self.take()
        elif found.kind in ("number", "word", "quoted", "("):
            self.fail("an operator is missing; write * for a product")
        elif found.kind == ",":
            self.fail("a comma only separates a function's arguments; write decimals with a point")
        elif kind == ")":
            self.fail("a closing bracket is missing")
        else:
            self.fail(f"{found.text!r} is not expected here")

    def sum(self) -> Expression:
        terms = [self.product()]
        while self.token.kind in ("+", "-"):
            sign, term = self.take().kind, self.product()
            terms.append(term if sign == "+" else self.apply("-", term))
        return terms[0] if len(terms) == 1 else self.apply("+", *terms)

    def product(self) -> Expression:
        tree = self.signed()
        while self.token.kind in ("*", "/"):
            tree = self.apply(self.take().kind, tree, self.signed())
        return tree

    def signed(self) -> Expression:
        self.nesting += 1
        self.check_depth(self.nesting)
        if self.token.kind in ("+", "-"):
            tree = self.signed() if self.take().kind == "+" else self.apply("-", self.signed())
        else:
            tree = self.atom()
            if self.token.kind in ("²", "³"):
                tree = self.apply("**", tree, Number(float(unicodedata.digit(self.take().kind))))
            if self.token.kind == "**":
                tree = self.apply(self.take().kind, tree, self.signed())
        self.nesting -= 1
        return tree

    def atom(self) -> Expression:
        if self.token.kind not in ("number", "word", "quoted", "("):
            self.fail("a number, a name or a bracket should come here")
        kind, text, start = self.take()
        if kind == "number":
            if math.isinf(float(text)):
                self.fail("this number is too large", start)
            return Number(float(text))
        if kind == "(":
            tree = self.sum()
            self.expect(")")
            return tree
        if kind == "word" and self.token.kind == "(":
            return self.call(text, start)
        if kind == "word" and text in PI and text not in self.known:
            return Number(math.pi)
        return Name(self.known.get(text, text))

    def call(self, word: str, start: int) -> Expression:
        op = _ALIASES.get(word.lower(), word.lower())
        if op not in FUNCTIONS and op != "**":
            close = None if word in self.known else nearest(word, FUNCTIONS, cutoff=0.6)
            advice = f"did you mean {close}?" if close else "write * for a product"
            self.fail(f"{word} is not a function; {advice}", start)
        args: list[Expression] = []
        while not args or self.token.kind == ",":
            self.take()
            args.append(self.sum())
        self.expect(")")
        if op in ("min", "max") and len(args) >= 2:
            return self.pair_off(op, args)
        if len(args) != (wanted := FUNCTIONS.get(op, 2)):
            self.fail(f"{word} takes {'one argument' if wanted == 1 else 'two arguments'}", start)
        return self.apply(op, *args)

    def pair_off(self, op: str, args: list[Expression]) -> Expression:
        if len(args) == 1:
            return args[0]
        half = len(args) // 2
        return self.apply(op, self.pair_off(op, args[:half]), self.pair_off(op, args[half:]))

    def apply(self, op: str, *args: Expression) -> Expression:
        tree = Apply(op, args)
        self.depths[id(tree)] = depth = 1 + max(self.depths.get(id(arg), 0) for arg in args)
        self.check_depth(depth)
        return tree

    def check_backticks(self, *trees: Expression) -> None:
        """A bare `flow-rate` is valid text, but would be read as flow minus rate."""
        strangers = {name for tree in trees for name in tree.names} - set(self.known.values())
        outside = re.sub("`[^`]*`", lambda quoted: " " * len(quoted[0]), self.text)
        for name in self.known:
            torn = not name.isidentifier() and strangers.intersection(re.findall(r"\w+", name))
            if torn and name in outside:
                self.fail("a name needs backticks", outside.index(name))

    def check_depth(self, depth: int) -> None:
        if depth > limits.EXPRESSION_DEPTH:
            self.fail(f"more than {limits.EXPRESSION_DEPTH} operations are nested; simplify it")

    def fail(self, cause: str, at: int | None = None) -> NoReturn:
        at = self.token.start if at is None else at
        for name in self.known:
            begins = self.text.find(name, max(at - len(name), 0), at + len(name))
            if not name.isidentifier() and begins >= 0 and self.text[begins - 1 : begins] != "`":
                cause = f"put backticks around a name that holds spaces or signs: `{name}`"
        first = max(at - 50, 0)
        shown = re.sub(r"\s", " ", self.text[first : at + 40])
        place = f"\n    {shown}\n    {' ' * (at - first)}^"
        raise SondageError(f"Cannot read the expression at character {at + 1}: {cause}{place}")
