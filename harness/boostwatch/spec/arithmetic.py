"""Exact whole-number arithmetic for sizes such as "2^31/cols + 1". Nothing is run as Python."""

import ast
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction

from boostwatch.spec.strict import suggest

MAX_LENGTH = 200
MAX_BITS = 256

_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
}
_GRAMMAR = 'Write whole numbers with + - * / ^ and brackets, such as 1_000_000 or "2^31/cols + 1".'


def evaluate(expression: str, names: Mapping[str, int]) -> int:
    """The value of `expression`. Division rounds down. Raises ValueError with the reason."""
    if len(expression) > MAX_LENGTH:
        raise ValueError(f"It is longer than {MAX_LENGTH} characters.")
    source = " ".join(expression.replace("^", "**").split())
    try:
        return _value(ast.parse(source, mode="eval").body, names)
    except SyntaxError:
        raise ValueError(_GRAMMAR) from None
    except ZeroDivisionError:
        raise ValueError("It divides by zero.") from None


def _value(node: ast.expr, names: Mapping[str, int]) -> int:
    match node:
        case ast.Constant(value=int() as number) if not isinstance(number, bool):
            return number
        case ast.Constant(value=float() as number) if number.is_integer():
            return int(Fraction(repr(number)))
        case ast.Name(id=name):
            if name not in names:
                raise ValueError(f"`{name}` is not known here. {suggest(name, names)}")
            return names[name]
        case ast.UnaryOp(op=ast.USub()):
            return -_value(node.operand, names)
        case ast.BinOp(op=op) if type(op) in _OPERATORS:
            left, right = _value(node.left, names), _value(node.right, names)
            if isinstance(op, ast.Pow):
                if right < 0:
                    raise ValueError("A negative power is not a whole number.")
                if (left.bit_length() - 1) * right > MAX_BITS:
                    raise ValueError(f"It passes 2^{MAX_BITS}.")
            return _OPERATORS[type(op)](left, right)
    raise ValueError(_GRAMMAR)
