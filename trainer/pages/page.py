"""Self-contained HTML pages. Whatever a template prints is escaped, unless it is `Markup`."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined


def render_page(template: str, **values: object) -> str:
    """`template` names a file in templates/ that extends page.html."""
    return _environment().get_template(template).render(values)


def figure_text(value: float, decimals: int = 1, sign: str = "") -> str:
    """A number as text, with a true minus sign and never as -0.0. `sign` may be "+"."""
    return f"{value:{sign}z,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("heatpilot.trainer.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = figure_text
    return environment
