"""Lines for the terminal, in which users' text stays text."""

from rich.console import Console


def say(text: str, style: str = "", *, stderr: bool = False) -> None:
    """Print text as it is. Whatever a terminal would act on is spelled out."""
    safe = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.print(safe, style=style)
