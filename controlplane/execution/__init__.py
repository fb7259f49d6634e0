"""The control cycle, and the journal that makes sure no uncertain write is repeated."""
