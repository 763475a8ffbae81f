"""The vault of notes, its outbox and its search."""
