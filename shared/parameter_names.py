"""How a message names a parameter, so that each front end can spell it in its own way.

Library code writes a parameter as Python takes it, in backticks and with an equals sign:
"give `heat_unit=`", or with a value, "give `date_order=dmy`". The command line shows these as
--heat-unit and --date-order dmy, and a fleet's table as its columns.
"""

import re
from collections.abc import Callable

_PARAMETER = re.compile(r"`([a-z][a-z0-9_]*)=([^`]*)`")


def respell(message: str, spell: Callable[[str], str]) -> str:
    """The message with each parameter's name as `spell` gives it, followed by any value."""
    return _PARAMETER.sub(lambda found: f"{spell(found[1])} {found[2]}".rstrip(), message)


def as_options(message: str) -> str:
    """The message with its parameters spelt as command-line options."""
    return respell(message, lambda name: f"--{name.replace('_', '-')}")
