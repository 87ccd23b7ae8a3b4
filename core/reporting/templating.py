"""The Jinja environment of the digest, the slides and the report."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from .charts import svg, theme

_ENVIRONMENT = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=select_autoescape(disabled_extensions=["txt"], default=True),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.globals |= {"theme": theme, "svg": svg}


def render_template(template_name: str, **values: object) -> str:
    """Render a file of `templates/`. `values` are HTML-escaped, except in a .txt template."""
    return _ENVIRONMENT.get_template(template_name).render(values)
