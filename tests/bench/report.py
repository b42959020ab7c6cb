"""Prints measurements, and remembers which missed their targets."""

from pathlib import Path

BIN = Path(__file__).resolve().parents[2] / "build" / "bin"


class Report:
    def __init__(self) -> None:
        self.misses = 0

    def figure(self, what: str, value: float, unit: str, verdict: str = "") -> None:
        print(f"  {what:<58}{value:>10.2f} {unit:<4} {verdict}".rstrip(), flush=True)

    def at_most(self, what: str, value: float, unit: str, limit: float) -> None:
        self._judge(what, value, unit, f"<= {limit:g}", value <= limit)

    def at_least(self, what: str, value: float, unit: str, limit: float) -> None:
        self._judge(what, value, unit, f">= {limit:g}", value >= limit)

    def _judge(self, what: str, value: float, unit: str, target: str, met: bool) -> None:
        self.misses += not met
        self.figure(what, value, unit, f"target {target}: {'met' if met else 'MISSED'}")
