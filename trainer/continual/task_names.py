"""From what a user calls tasks to the tasks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from heatpilot.shared.validation import UserError
from heatpilot.trainer.continual.tasks import CASE_TASKS, Task, case_task, house_task, log_task
from heatpilot.trainer.data.logs.log_file import LogChoices, read_log
from heatpilot.trainer.plants.boptest.case import open_case
from heatpilot.trainer.plants.house_file import HOUSE_SUFFIXES, read_house

PAPER_TASKS = "compressor", "three-actuators", "compressor"


@contextmanager
def open_tasks(
    names: Sequence[str],
    target: str,
    boundary: Path | None,
    choices: LogChoices,
    tell: Callable[[str], None],
) -> Iterator[list[Task]]:
    """All files are read before anything is learned. The case is opened only if a task needs it."""
    with ExitStack() as stack:
        case = cache(lambda: stack.enter_context(open_case(target, boundary)))

        def task_named(name: str) -> Task:
            if name.lower() in CASE_TASKS:
                return case_task(case(), CASE_TASKS[name.lower()])
            if not (path := Path(name)).exists():
                raise UserError(f"--task {name}: no such file, and not {' or '.join(CASE_TASKS)}")
            if path.suffix.lower() in HOUSE_SUFFIXES:
                return replace(house_task(read_house(path)), name=name)
            log = read_log(path, choices)
            for sentence in log.understood:
                tell(sentence)
            return replace(log_task(log), name=name)

        tasks = {name: task_named(name) for name in dict.fromkeys(names)}
        yield [tasks[name] for name in names]
