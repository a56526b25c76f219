"""What a study takes its exposures and its rows to be, and how it says so."""

from dataclasses import replace

from stattree.analysis.outcomes.baselines import fit_baseline
from stattree.analysis.outcomes.outcome import Outcome
from stattree.analysis.sources.source import DataTable
from stattree.messages import named, say


def with_baseline(outcome: Outcome, table: DataTable) -> Outcome:
    """The outcome with the baseline of this table's own rows, if it needs one."""
    if not outcome.is_timed:
        return outcome
    return replace(outcome, baseline=fit_baseline(table.durations(outcome), outcome.is_survival))


def variance_notes(outcome: Outcome) -> tuple[str, ...]:
    if outcome.baseline:
        return (outcome.baseline.note(named(outcome.roles["exposure"])),)
    if outcome.dispersion is None:
        return ()
    note = say(
        "Each row is taken for a cell of summarised records, and {name} for a count with "
        '{dispersion:.3g} times the Poisson variance. If it is money, give outcome="amount". If '
        "a row is one policy or fleet, name that as the cluster.",
        name=named(outcome.name),
        dispersion=outcome.dispersion,
    )
    return (note,)
