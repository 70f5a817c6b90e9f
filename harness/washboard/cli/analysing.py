"""The commands that say what a model is weak to, from where on, and why."""

from typing import Annotated, Any

import typer
from rich.console import Console

import washboard as wb
from washboard.cli.app import Out, SuiteArgument, app, with_suite_options


@app.command(rich_help_panel="Analyse")
@with_suite_options
def sensitivity(
    suite: SuiteArgument,
    out: Out = None,
    features: Annotated[
        str | None,
        typer.Option(help="FID's network: a file of pytorch-fid's weights, or timm:NAME."),
    ] = None,
    levels: Annotated[int, typer.Option(help="How many of the 10 strengths to keep.")] = 5,
    score_only: Annotated[
        bool, typer.Option("--score-only", help="Choose the levels by score alone, not FID too.")
    ] = False,
    **options: Any,
) -> None:
    """Rank perturbations by their harm for each unit of FID, and choose levels."""
    from washboard.reports.sensitivity import show_sensitivity

    result = wb.sensitivity(
        suite, out=out, features=features, levels=levels, score_only=score_only, **options
    )
    show_sensitivity(Console(), result)


@app.command(rich_help_panel="Analyse")
@with_suite_options
def limits(
    suite: SuiteArgument,
    drop: Annotated[
        float,
        typer.Option(metavar="POINTS", help="How much worse is broken, in the headline's unit."),
    ],
    out: Out = None,
    budget: Annotated[int, typer.Option(help="How many mixtures to try; 0 for none.")] = 100,
    mix: Annotated[int, typer.Option(help="The most perturbations in one mixture.")] = 3,
    **options: Any,
) -> None:
    """Find where each perturbation breaks the model, and the worst mixture short of that."""
    from washboard.reports.limits import show_limits

    show_limits(Console(), wb.limits(suite, drop=drop, out=out, budget=budget, mix=mix, **options))


@app.command(rich_help_panel="Analyse")
@with_suite_options
def explain(
    suite: SuiteArgument,
    out: Out = None,
    against: Annotated[
        str | None, typer.Option(metavar="SUITE", help="A suite whose model to show alongside.")
    ] = None,
    layer: Annotated[
        str | None, typer.Option(help="A module's name. By default, the last hidden layer.")
    ] = None,
    condition: Annotated[
        list[str] | None,
        typer.Option(help="An id or pattern. By default, each perturbation's middle level."),
    ] = None,
    frames: Annotated[int, typer.Option(help="How many samples get saliency maps.")] = 3,
    **options: Any,
) -> None:
    """Show what the model looks at, and how its hidden layer sorts the perturbations."""
    from washboard.reports.explain import show_explanation

    result = wb.explain(
        suite,
        out=out,
        against=against,
        layer=layer,
        conditions=condition or (),
        frames=frames,
        **options,
    )
    show_explanation(Console(), result)
