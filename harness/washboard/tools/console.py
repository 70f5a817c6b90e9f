"""Lines for the terminal, in which users' text stays text."""

from rich.console import Console


def say(text: str, style: str = "", *, stderr: bool = False) -> None:
    """Print text as it is. Whatever a terminal would act on is spelled out."""
    safe = "".join(
        char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text
    )
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.print(safe, style=style)
