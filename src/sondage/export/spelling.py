"""From a graph to text, in any of the languages."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from sondage.export.operations import ATOM, OPERATIONS, PRODUCT
from sondage.export.trace import Node, Value, steps


class Speller:
    """A language supplies these attributes and `keep`, `input` and `bumps`."""

    language: str  # a field of `Operation`
    longest: float  # an expression of more characters becomes a step of its own
    infinity: str
    undefined: str
    shares = True  # a value that is used twice becomes a step of its own

    def keep(self, text: str, value: Value) -> str:
        """Make a step that works `text` out, and return its name."""
        raise NotImplementedError

    def input(self, position: int) -> str:
        raise NotImplementedError

    def bumps(self, node: Node, features: Sequence[str]) -> str:
        raise NotImplementedError

    def template(self, op: str) -> str:
        return str(getattr(OPERATIONS[op], self.language))

    def number(self, value: float) -> str:
        if math.isfinite(value):
            return repr(float(value) if abs(value) > 2.3e-308 else 0.0)  # Excel refuses subnormal numbers
        return self.undefined if math.isnan(value) else "-" * (value < 0) + self.infinity

    def spell(self, outputs: Sequence[Value]) -> list[str]:
        """An expression for each output, in terms of the steps that are kept on the way."""
        order = steps(outputs)
        used = [*outputs, *(arg for node in order for arg in node.args)]
        uses = Counter(value.serial for value in used if isinstance(value, Node))
        spelt: dict[int, tuple[str, int]] = {}
        kept: dict[str, str] = {}

        def text_of(value: Value, needs: int = 0) -> str:
            if isinstance(value, Node):
                text, binding = spelt[value.serial]
            else:
                text, binding = self.number(value), PRODUCT if value < 0 else ATOM
            return f"({text})" if binding < needs else text

        for node in order:
            if node.op == "input":
                spelt[node.serial] = self.input(node.data), ATOM
                continue
            text, binding = self._one(node, text_of)
            if text not in kept and (len(text) > self.longest or (self.shares and uses[node.serial] > 1)):
                kept[text] = self.keep(text, node)
            spelt[node.serial] = (kept[text], ATOM) if text in kept else (text, binding)
        return [text_of(output) for output in outputs]

    def _one(self, node: Node, text_of: Callable[[Value, int], str]) -> tuple[str, int]:
        if node.op == "bumps":
            return self.bumps(node, [text_of(arg, 0) for arg in node.args]), ATOM
        op, operation = node.op, OPERATIONS[node.op]
        args = [text_of(arg, needs) for arg, needs in zip(node.args, operation.needs, strict=False)]
        if op in ("add", "subtract") and args[1].startswith("-"):
            op, args[1] = "subtract" if op == "add" else "add", args[1][1:]
        return self.template(op).format(*args), operation.binding


class Source(Speller):
    """The body of a function in Python or C. Its shapes and tables of centres are gathered on the way."""

    longest = 64
    statement: str  # with a name and an expression
    call: str  # of the sum over centres, with a shape, a table, its size, and features

    def __init__(self, argument: str = "x[{}]") -> None:
        self.argument = argument
        self.lines: list[str] = []
        self.shapes: dict[str, Value] = {}
        self.tables: list[str] = []

    def keep(self, text: str, value: Value) -> str:
        self.lines.append(self.statement.format(name := f"t{len(self.lines) + 1}", text))
        return name

    def input(self, position: int) -> str:
        return self.argument.format(position)

    def bumps(self, node: Node, features: Sequence[str]) -> str:
        bumps = node.data
        self.shapes[bumps.name] = bumps.shape
        self.tables.append("".join(f"    {', '.join(map(self.number, r))},\n" for r in bumps.table.tolist()))
        pairs = zip(features, node.args, strict=True)
        names = ", ".join(text if text.isidentifier() else self.keep(text, arg) for text, arg in pairs)
        size = {"n": len(bumps.weights), "d": len(features)}
        return self.keep(self.call.format(shape=bumps.name, table=len(self.tables), at=names, **size), node)

    def body(self, outputs: Sequence[Value], ending: Callable[[list[str]], list[str]]) -> str:
        """The indented steps towards the outputs, then the lines that `ending` makes of their expressions."""
        self.lines = []
        last = ending(self.spell(outputs))
        return "\n".join(f"    {line}" for line in self.lines + last)
