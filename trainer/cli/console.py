"""Results go to standard output, and notes on the way to standard error."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table

from heatpilot.shared.parameter_names import as_options

INTERRUPTED = 130  # the exit code after Ctrl-C

# Users' names and paths are printed, so nothing is read as markup.
results = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
notes = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def show(result: object) -> None:
    results.print(as_options(result) if isinstance(result, str) else result)


def table_of_figures(labels: Iterable[str], headings: Iterable[str]) -> Table:
    """With columns of text under `labels`, and then of numbers under `headings`."""
    table = Table(*labels, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(heading, justify="right")
    return table


def note(sentence: str) -> None:
    notes.print(as_options(sentence))
