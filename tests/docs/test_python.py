"""The Python examples of each page run, in order, and import only what is public."""

import re
import shutil

import pytest

from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE
from tests.docs.test_links import PAGES
from tests.support.boptest import Server
from tests.support.logs import simulated_log, write_history

EXAMPLES = {
    page.name: "\n".join(blocks)
    for page in PAGES
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    code = EXAMPLES[page]
    if "stable_baselines3" in code:
        pytest.importorskip("stable_baselines3")
    monkeypatch.chdir(tmp_path)
    write_history(tmp_path / "history.csv", simulated_log())
    if 'save("house.toml")' not in code:
        shutil.copy(EXAMPLE_HOUSE, "house.toml")
    with Server() as server:
        exec(re.sub(r"http://127\.0\.0\.1:\d+", server.url, code), {})
    imported = set(re.findall(r"from (heatpilot\S*) import", code))
    assert imported <= {"heatpilot.trainer", "heatpilot.trainer.research.sb3"}
