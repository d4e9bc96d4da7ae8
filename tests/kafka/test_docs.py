"""The README's and the tutorial's commands, taken from the pages and run as their readers would."""

import re

from tests.support.commands import shell
from tests.support.pages import CHECKOUT, blocks, squeezed

# What differs from run to run.
_TIMES = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d|closes in \d+ \w+")


async def test_the_readme_shows_what_its_command_prints():
    _, (_, command), (_, shown) = blocks("README.md", "sh", "text")
    [(_, in_the_guide)] = blocks("docs/guides/mailing-list.md", "sh")
    assert command.removeprefix(".venv/bin/").split() == in_the_guide.split()
    done = await shell(command, CHECKOUT)
    assert (done.returncode, done.stderr) == (0, "")
    assert squeezed(done.stdout)[: len(squeezed(shown))] == squeezed(shown)


async def test_the_tutorial_and_the_readmes_python_end_in_their_results(cluster, tmp_path):
    worker = await cluster.start_worker()
    place = {"AYES_BROKER": cluster.address, "AYES_PREFIX": cluster.prefix, "AYES_URL": worker.url}
    steps = blocks("docs/tutorial.md", "sh", "text")
    assert "ayes up" in steps.pop(0)[1], "the test's worker stands in for the first step"
    assert [language for language, _ in steps] == ["sh", "text"] * (len(steps) // 2)

    for (_, script), (_, shown) in zip(steps[::2], steps[1::2], strict=True):
        done = await shell(script, tmp_path, **place)
        assert (done.returncode, done.stderr) == (0, ""), script
        wanted = squeezed(_TIMES.sub("", shown))
        assert squeezed(_TIMES.sub("", done.stdout))[: len(wanted)] == wanted
        await cluster.caught_up()  # A reader takes longer to type than a worker to count.
    assert "passed" in shown

    [(_, sample)] = blocks("README.md", "python")
    (tmp_path / "sample.py").write_text(sample)
    done = await shell("python sample.py", tmp_path, **place)
    assert (done.stdout, done.stderr) == (re.search(r"# prints: (.*\n)", sample)[1], "")
