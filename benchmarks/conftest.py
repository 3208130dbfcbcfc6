import pytest

collect_ignore = ["peers"]  # a program of its own, with its own dependencies


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    """The best times, and their ratio, of each case in which the two sides agreed."""
    cases = {}
    for report in terminalreporter.getreports("passed"):
        for _, (case, side, seconds) in report.user_properties:
            cases.setdefault(case, {})[side] = 1000 * seconds
    terminalreporter.section("fastml against pure numpy")
    terminalreporter.line(f"{'':36} {'fastml':>11} {'numpy':>11} {'ratio':>8}")
    for case, times in cases.items():
        if len(times) == 2:
            ours, theirs = times["fastml"], times["numpy"]
            terminalreporter.line(
                f"{case:36} {ours:8.1f} ms {theirs:8.1f} ms {theirs / ours:7.1f}x"
            )
