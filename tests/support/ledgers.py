from decimal import Decimal

from loopdev.ledger.events import Started
from loopdev.ledger.ledger import Ledger
from loopdev.ledger.store import MemoryStore


def new_ledger(budget, store=None):
    ledger = Ledger(MemoryStore() if store is None else store)
    ledger.append(Started(run="r", at="", job="feature", task="t", budget_usd=Decimal(budget)))
    return ledger
