"""The entry point of `heatpilot`. Commands import the trainer late, so that --help is quick."""

import sys
from importlib.util import find_spec
from typing import NoReturn

from heatpilot.shared.parameter_names import as_options
from heatpilot.shared.validation import UserError

_TRAIN_EXTRA = ("typer", "torch", "onnx", "pandas", "highspy", "tomlkit", "loky", "onnxscript")


def main() -> None:
    try:
        if not all(map(find_spec, _TRAIN_EXTRA)):
            raise UserError('the trainer is not installed; in a clone, run: pip install ".[train]"')
        from heatpilot.trainer.cli.app import app

        app()
    except UserError as error:
        _fail(as_options(str(error)))
    except OSError as error:  # a full disk, a missing permission, a name that is too long
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> NoReturn:
    print(f"heatpilot: {message}", file=sys.stderr)
    sys.exit(2)
