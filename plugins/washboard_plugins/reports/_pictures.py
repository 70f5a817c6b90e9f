"""A kept picture as a row of figures, beside the baseline's answer or the clean frame."""

import shlex

import washboard as wb
from washboard.reports.page import Figure, Figures, Focus, Picture, with_unit
from washboard.results import MetricInfo


def side_by_side(
    picture: Picture,
    metric: MetricInfo,
    title: str,
    condition: str,
    clean: Picture | None = None,
    *,
    large: bool = False,
) -> Figures:
    """Show a picture with whatever it is compared with. Captions give their scores in `metric`."""
    theirs = picture.baseline
    shown = [(wb.CLEAN, clean)] if clean else []
    if theirs and theirs.image:
        shown.append(("the baseline", theirs))
    shown.append(("this run" if theirs else condition, picture))
    figures = [Figure(drawn.image, _caption(name, drawn, metric)) for name, drawn in shown]
    if theirs and not theirs.image and theirs.score is not None:
        caption = f"{figures[-1].caption} · the baseline had {with_unit(theirs.score, metric.unit)}"
        figures[-1] = Figure(picture.image, caption)
    figures += [Figure(image, caption) for caption, image in picture.details.items()]
    if picture.change:
        times = f" {picture.magnification:.3g} times" if picture.magnification else ""
        figures.append(Figure(picture.change, f"the change, magnified{times}"))
    key = {name: colour for _, drawn in shown for name, colour in drawn.key.items()}
    return Figures(figures, title, key, large)


def scored_by(focus: Focus, metric: MetricInfo) -> MetricInfo:
    """The metric, titled so as to say when it scores one class alone."""
    if focus.class_name is None:
        return metric
    return metric.model_copy(update={"title": f"{metric.title} for {focus.class_name}"})


def where(focus: Focus) -> str:
    """Which frames these are, as in `under fog/3, with a person, in the slice dark`."""
    words = [f"under {focus.condition}"]
    words += [f"with the class {focus.class_name}"] if focus.class_name else []
    words += [f"in the slice {focus.slice}"] if focus.slice else []
    return ", ".join(words)


def failures_command(focus: Focus, headline: str) -> str:
    """The command that draws more of these frames."""
    options = {
        "--condition": focus.condition,
        "--metric": None if focus.metric == headline else focus.metric,
        "--class": focus.class_name,
        "--slice": focus.slice,
        "--order": None if focus.order == "score" else focus.order,
    }
    given = [word for flag, value in options.items() if value for word in (flag, value)]
    return shlex.join(["washboard", "failures", "RUN", *given, "--out", "DIR"])


def _caption(title: str, picture: Picture, metric: MetricInfo) -> str:
    words = [title, picture.caption]
    already_told = picture.caption.casefold().startswith(f"{metric.title.casefold()} ")
    if picture.score is not None and not already_told:
        words.append(f"{metric.title} {with_unit(picture.score, metric.unit)}")
    return " · ".join(filter(None, words))
