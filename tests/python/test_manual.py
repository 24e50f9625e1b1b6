import re
from pathlib import Path

import torch


def test_the_manuals_examples_run(request):
    """They check their own results."""
    device = request.getfixturevalue("cuda" if torch.cuda.is_available() else "cpu")
    page = Path(__file__).parents[2] / "docs/pytorch.md"
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), flags=re.DOTALL):
        exec(block, names)
    assert names["tokens"].device.type == device
