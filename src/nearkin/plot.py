"""Charts of what `evaluate` returns. Each takes an `ax`, or makes one, and returns it."""

from .evaluation.drawing import confusion, gains, lift, roc

__all__ = ["confusion", "gains", "lift", "roc"]
