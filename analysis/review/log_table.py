"""The review of a log, as a table."""

from gpcompile.analysis.review.table import Row, Sheet, verdict_of
from gpcompile.compiler.codegen.evidence_text import stated_value
from gpcompile.compiler.text import printable
from gpcompile.runtime.judging.verdicts import LogCheck

_TITLES = ("check", "verdict", "limit", "worst")


def sheet_of(check: LogCheck) -> Sheet:
    rows = [_actions_row(check), _period_row(check), _envelope_row(check)]
    for requirement in check.requirements:
        numbers = (stated_value(requirement.limit), stated_value(requirement.worst))
        share = (
            f" (met in {requirement.judged - requirement.missed:,} of {requirement.judged:,})"
            if requirement.judged > 1
            else ""
        )
        rows.append(
            Row(
                printable(requirement.name),
                verdict_of(requirement.passed),
                numbers,
                printable(requirement.text) + share,
            )
        )
    if check.not_judged:
        remark = (
            f"This log cannot show {printable(', '.join(check.not_judged))}. That takes the "
            "columns that each reads, the policy's period, and for most summaries a start like the "
            "task's."
        )
        rows.append(Row("others", "n/a", (), remark))
    footnote = (
        f"{check.rows:,} rows"
        + (f" in {check.stretches:,} stretches" if check.stretches > 1 else "")
        + "."
    )
    if check.estimated:
        footnote += " The log does not match from a reset, so the law's memory was estimated."
    headline = f"The check of {printable(check.log)} {'passed' if check.passed else 'FAILED'}."
    findings = tuple(map(printable, check.findings))
    return Sheet(headline, findings, _TITLES if check.requirements else _TITLES[:2], rows, footnote)


def _actions_row(check: LogCheck) -> Row:
    errors = "; ".join(
        f"{printable(name)} by {error.rms_error:g} (RMS)"
        + (
            f", and in {error.differing:,} by more than rounding explains"
            if error.differing
            else ""
        )
        for name, error in check.actions.items()
    )
    remark = f"Over {check.compared:,} calls, the log differs from the policy: {errors}."
    if check.actions_match and not any(action.differing for action in check.actions.values()):
        remark = f"In all {check.compared:,} calls, the logged actions are the policy's."
    return Row("actions", verdict_of(check.actions_match), (), remark)


def _period_row(check: LogCheck) -> Row:
    is_wrong = any(fault.kind == "period" for fault in check.faults)
    if check.period is None and not is_wrong:
        return Row("period", "n/a", (), "The log has no clock. Add one, or give --period.")
    wanted = f"The policy is made for {check.policy_period:g} s." if check.policy_period else ""
    remark = f"A call every {check.period:g} s. {wanted}" if check.period else wanted
    return Row("period", verdict_of(not is_wrong, bool(wanted)), (), remark.strip())


def _envelope_row(check: LogCheck) -> Row:
    if (envelope := check.envelope) is None:
        return Row(
            "envelope", "n/a", (), "The policy has none. gpcompile explain --save records it."
        )
    which = ", ".join(
        f"{printable(name)} in {count:,}" for name, count in envelope.by_signal.items()
    )
    remark = f"{envelope.outside:,} of {check.rows:,} rows have readings outside it"
    remark += f": {which}." if which else "."
    return Row("envelope", verdict_of(envelope.passed), (), remark)
