"""The entry point of `heatpilot`. Commands import the trainer late, so that --help is quick."""

import sys
from importlib.util import find_spec

from heatpilot.shared.validation import UserError

_TRAIN_EXTRA = ("typer", "torch", "onnx", "pandas", "highspy")


def main() -> None:
    try:
        if not all(map(find_spec, _TRAIN_EXTRA)):
            raise UserError('the trainer is not installed; in a clone, run: pip install ".[train]"')
        from heatpilot.trainer.cli.app import app

        app()
    except UserError as error:
        print(f"heatpilot: {error}", file=sys.stderr)
        sys.exit(2)
