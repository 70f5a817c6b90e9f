"""Turns a page's parts into one offline HTML file."""

import base64
import gzip
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from pydantic_core import to_json

from washboard.reports.parts import Section
from washboard.reports.text import printable

_TEMPLATES = Path(__file__).with_name("templates")


def page(title: str, sections: Sequence[Section], description: str = "") -> str:
    """The text of one offline HTML file with these sections."""
    return render("page.html", title=title, sections=sections, description=description)


def render(template: str, folder: Path = _TEMPLATES, **values: Any) -> str:
    """A page from a template in `folder` that extends `base.html`."""
    data: dict[str, list[Any]] = {"charts": [], "fragments": []}
    return _environment(folder).get_template(template).render(data=data, pictures={}, **values)


@cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals["chart_library"] = _chart_library
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.filters["packed"] = lambda data: _packed(to_json(data, inf_nan_mode="null"))
    environment.filters["spec"] = lambda chart: _printable(asdict(chart))
    environment.filters["printable"] = printable
    return environment


def _printable(data: Any) -> Any:
    """A chart as JSON can hold it; its numbers may be NumPy's."""
    match data:
        case str():
            return printable(data)
        case dict():
            return {key: _printable(value) for key, value in data.items()}
        case Iterable():
            return [_printable(item) for item in data]
    return data if data is None or isinstance(data, bool) else float(data)


@cache
def _chart_library() -> Markup:
    # Read as a data file: importing plotly would cost more than writing the whole report.
    file = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return _packed(Path(str(file)).read_bytes())


def _packed(content: bytes) -> Markup:
    """Compressed for the browser to unpack, which keeps a report to a size that mail accepts."""
    return Markup(base64.b64encode(gzip.compress(content, 4, mtime=0)).decode())
