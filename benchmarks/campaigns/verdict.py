"""What became of one case, and what a campaign's cases must add up to."""

from typing import NamedTuple

MOST_EXCEEDED = 0.01  # the share of cases whose true error may pass the stated one, which is an estimate
WORST_RATIO = 3.0  # no true error may reach this multiple of the stated one
MOST_UNANSWERED = 0.05  # the share that may be refused or vague: a program that answers nothing is never wrong


class Verdict(NamedTuple):
    """The outcome of one case.

    Attributes:
        label: The problem, in a few words.
        ratio: The true error over the stated one, to which the check has added its own allowance.
        broken: How a promise that has no exceptions was broken, such as a bound that was passed.
        vague: Why the stated error is too large to count as an answer.
        refused: The message with which the problem was turned down.
    """

    label: str
    ratio: float = 0.0
    broken: str = ""
    vague: str = ""
    refused: str = ""

    @property
    def failed(self) -> bool:
        """Whether this case alone fails the campaign. A ratio of NaN does."""
        return bool(self.broken) or not self.ratio < WORST_RATIO

    @property
    def sound(self) -> bool:
        """Whether there was a useful answer, within its stated error."""
        return self.ratio <= 1 and not (self.broken or self.vague or self.refused)

    def __str__(self) -> str:
        if self.failed:
            return f"FAILED   {self.label}: {self.broken or f'{self.ratio:.3g} times the stated error'}"
        if self.ratio > 1:
            return f"exceeded {self.label}: {self.ratio:.3g} times the stated error"
        if self.refused:
            return f"refused  {self.label}: {self.refused}"
        if self.vague:
            return f"vague    {self.label}: {self.vague}"
        return f"sound    {self.label}: {self.ratio:.3g} times the stated error"


class Tally(NamedTuple):
    """How many cases ended each way. One that exceeded its stated error may also have failed."""

    cases: int
    refused: int
    vague: int
    exceeded: int
    failed: int
    worst_ratio: float

    @classmethod
    def of(cls, verdicts: list[Verdict]) -> "Tally":
        return cls(
            cases=len(verdicts),
            refused=sum(bool(verdict.refused) for verdict in verdicts),
            vague=sum(bool(verdict.vague) for verdict in verdicts),
            exceeded=sum(verdict.ratio > 1 for verdict in verdicts),
            failed=sum(verdict.failed for verdict in verdicts),
            worst_ratio=max(verdict.ratio for verdict in verdicts),
        )

    @property
    def passed(self) -> bool:
        honest = self.failed == 0 and self.exceeded <= MOST_EXCEEDED * self.cases
        useful = self.refused + self.vague <= MOST_UNANSWERED * self.cases
        return honest and useful

    def __str__(self) -> str:
        return (
            f"{self.cases} cases: {self.refused} refused, {self.vague} vague, {self.exceeded} past their stated error, "
            f"{self.failed} failed. The worst true error is {self.worst_ratio:.3g} times the stated one."
        )
