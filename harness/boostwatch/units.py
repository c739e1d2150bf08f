"""Short forms of quantities and texts."""

from decimal import Decimal

_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")


def format_bytes(size: float) -> str:
    for unit in _BYTE_UNITS:
        if size < 999.5 or unit == _BYTE_UNITS[-1]:
            break
        size /= 1024
    return f"{size:.3g} {unit}"


def format_seconds(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g} ms" if seconds >= 0.001 else f"{seconds * 1000:.2f} ms"
    return f"{seconds:.3g} s" if seconds < 999 else f"{seconds / 60:.0f} min"


def parse_bytes(number: str, unit: str) -> int:
    """Reads sizes as libraries print them. `GB` is taken as `GiB`, as XGBoost means it."""
    power = "BKMGTPEZY".index(unit[0].upper()) if unit else 0
    return int(Decimal(number.replace(",", "")) * 1024**power)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_change(share: float) -> str:
    return f"{share:+.1%}" if share < 1 else f"x{1 + share:.3g}"


def format_metric(name: str, value: float) -> str:
    if name.endswith("_time"):
        return format_seconds(value)
    if name == "capacity":
        return f"{value:,.0f} rows"
    return f"{value:.4g}" if name == "loss" else format_bytes(value)


def printable(text: str) -> str:
    """On one line, with control characters spelt out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
