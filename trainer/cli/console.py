"""Results go to standard output, and notes on the way to standard error."""

from rich.console import Console

# Users' names and paths are printed, so nothing is read as markup.
results = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
notes = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def show(result: object) -> None:
    results.print(result)


def note(sentence: str) -> None:
    notes.print(sentence)
