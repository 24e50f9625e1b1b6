"""Each test that takes `device` runs on the emulator, and on a GPU if there is one."""

from collections import Counter

import kernelmill as km
import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)
    torch.compiler.reset()


@pytest.fixture
def cpu():
    try:
        km.use_target("cpu", None)
    except RuntimeError as refusal:
        pytest.skip(str(refusal))
    return "cpu"


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU here")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue(request.param)


def pytest_terminal_summary(terminalreporter):
    """Prints what tests have recorded, and each reason for a skip once."""
    for report in terminalreporter.stats.get("passed", []):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{report.head_line}: {name} is {value}")
    reasons = Counter(
        report.longrepr[2].removeprefix("Skipped: ") for report in terminalreporter.stats.get("skipped", [])
    )
    for reason, count in reasons.items():
        terminalreporter.write_line(f"SKIPPED {count} tests of the PyTorch package: {reason}")
