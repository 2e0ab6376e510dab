"""Why each of scikit-learn's own cases fails on our classes."""

from benchmarks.compatibility import outcomes_by_file

TITLE = "Failures in scikit-learn's own tests"
METHOD = "Each file's failing cases. To run fewer, set `PYTEST_ADDOPTS='-k TEXT'`."

_REASON_LENGTH = 240


def rows(wanted):
    for name, outcomes in outcomes_by_file(wanted):
        failures = [outcome for outcome in outcomes if outcome.reason]
        yield {"tests of": name, "cases": len(outcomes), "pass": len(outcomes) - len(failures)}
        for failure in failures:
            yield {"case": failure.case, "kind": failure.kind, "reason": failure.reason[:_REASON_LENGTH]}
