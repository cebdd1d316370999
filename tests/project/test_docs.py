import doctest
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_examples_print_what_they_show(page):
    text = page.read_text().replace("```", "\n")
    outcome = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {}, page.name, None, 0)
    )
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_the_cpp_example_is_the_one_that_is_built():
    assert (ROOT / "examples" / "cpp" / "main.cpp").read_text() in (
        ROOT / "docs" / "cpp.md"
    ).read_text()
