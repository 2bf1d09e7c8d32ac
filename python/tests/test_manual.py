"""The manual's Python runs, and prints what it says."""

import doctest
import re
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
PAGE = "docs/python.md"


def test_the_examples_run(monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    blocks = re.findall(r"```pycon\n(.*?)```", (REPOSITORY / PAGE).read_text(), re.DOTALL)
    test = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, PAGE, PAGE, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert failed == 0 and attempted > 20
