"""Dollars are Decimals everywhere, and become floats only in JSON output."""

from decimal import Decimal

ZERO = Decimal(0)
MAX_USD = Decimal(1_000_000)


def dollars(amount: Decimal) -> str:
    """Cents where they are exact, else four places, so that a cheap request does not read as free."""
    return f"${amount:.2f}" if amount == round(amount, 2) else f"${amount:.4f}"
