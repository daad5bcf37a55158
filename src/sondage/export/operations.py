"""The operations that an export can hold, under NumPy's names, and how each language spells them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

SUM, PRODUCT, ATOM = 1, 2, 3  # how tightly a piece of text holds together


class Operation(NamedTuple):
    compute: Callable[..., Any]
    python: str
    c: str
    excel: str
    binding: int = ATOM
    needs: tuple[int, ...] = (0, 0)  # the binding below which each argument takes parentheses


def _infix(compute: Callable[..., Any], sign: str, binding: int) -> Operation:
    spaced = f"{{0}} {sign} {{1}}"
    return Operation(compute, spaced, spaced, f"{{0}}{sign}{{1}}", binding, (binding, binding + 1))


def _call(compute: np.ufunc, c: str, excel: str = "") -> Operation:
    arguments = "({0}, {1})" if compute.nin == 2 else "({0})"
    excel = excel or c.upper() + arguments.replace(" ", "")
    return Operation(compute, f"np.{compute.__name__}{arguments}", c + arguments, excel)


def _test(compute: np.ufunc, sign: str) -> Operation:
    """1 if it holds, and 0 if it does not or a side is undefined."""
    test = f"{{0}} {sign} {{1}}"
    excel = f"IFERROR(1*({{0}}{sign.replace('==', '=')}{{1}}),0)"
    return Operation(lambda a, b: 1.0 * compute(a, b), f"(1.0 * ({test}))", f"(double)({test})", excel)


OPERATIONS = {
    "add": _infix(np.add, "+", SUM),
    "subtract": _infix(np.subtract, "-", SUM),
    "multiply": _infix(np.multiply, "*", PRODUCT),
    "divide": _infix(np.divide, "/", PRODUCT),
    "negative": Operation(np.negative, "-{0}", "-{0}", "-{0}", PRODUCT, (ATOM,)),
    "power": _call(np.power, "pow", "IF({1}=0,1,POWER({0},{1}))"),
    "exp": _call(np.exp, "exp"),
    "expm1": _call(np.expm1, "expm1", "(TANH(({0})/2)*(EXP({0})+1))"),
    "log": _call(np.log, "log", "LN({0})"),
    "log1p": _call(np.log1p, "log1p", "IF(ABS({0})<1E-5,({0})*(1-({0})*(1/2-({0})/3)),LN(1+{0}))"),
    "log2": _call(np.log2, "log2", "LOG({0},2)"),
    "log10": _call(np.log10, "log10"),
    "sqrt": _call(np.sqrt, "sqrt"),
    "absolute": _call(np.absolute, "fabs", "ABS({0})"),
    "sign": _call(np.sign, "sondage_sign", "SIGN({0})"),
    "sin": _call(np.sin, "sin"),
    "cos": _call(np.cos, "cos"),
    "tan": _call(np.tan, "tan"),
    "arcsin": _call(np.arcsin, "asin"),
    "arccos": _call(np.arccos, "acos"),
    "arctan": _call(np.arctan, "atan"),
    "arctan2": _call(np.arctan2, "atan2", "IF(AND({0}=0,{1}=0),0,ATAN2({1},{0}))"),
    "sinh": _call(np.sinh, "sinh"),
    "cosh": _call(np.cosh, "cosh"),
    "tanh": _call(np.tanh, "tanh"),
    "arcsinh": _call(np.arcsinh, "asinh"),
    "arctanh": _call(np.arctanh, "atanh"),
    "erf": Operation(np.vectorize(math.erf, otypes=[float]), "_erf({0})", "erf({0})", "ERF({0})"),
    "minimum": _call(np.minimum, "sondage_min", "MIN({0},{1})"),
    "maximum": _call(np.maximum, "sondage_max", "MAX({0},{1})"),
    "equal": _test(np.equal, "=="),
    "less": _test(np.less, "<"),
    "less_equal": _test(np.less_equal, "<="),
    "finite": Operation(
        lambda a: np.where(np.isfinite(a), a, 0.0),
        "np.nan_to_num({0}, posinf=0.0, neginf=0.0)",
        "sondage_finite({0})",
        "IFERROR({0},0)",
    ),
}

# A spreadsheet has no infinity. Where one would be absorbed, as in 1 / (1 + (k / x)^n) at 0, 1E+300 serves.
OPERATIONS |= {
    f"unbounded {name}": OPERATIONS[name]._replace(excel=excel)
    for name, excel in {
        "divide": "IF({1}=0,1E+300/SIGN({0}),{0}/{1})",
        "exp": "IF({0}>709.78,1E+300,EXP({0}))",
        "log": "IF({0}=0,-1E+300,LN({0}))",
        "power": "IF({1}=0,1,IF({0}<0,POWER({0},{1}),IFERROR(POWER({0},{1}),1E+300*(({0}-1)*({1})>0))))",
    }.items()
}

# Excel's MIN and MAX would reduce a column of centres to one number.
EXCEL_ON_COLUMNS = {
    "minimum": "(({0}+({1})-ABS({0}-({1})))/2)",
    "maximum": "(({0}+({1})+ABS({0}-({1})))/2)",
    "power": "POWER({0},{1})",
}
