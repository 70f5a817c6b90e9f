"""What a model's file says of its inputs, and how that fits the suite's keys."""

from collections.abc import Sequence
from typing import Any

import washboard as wb
from washboard import tools


def fixed_lengths(shape: Sequence[Any]) -> list[int | None]:
    """Return a declared shape with None for each length that may vary."""
    return [length if type(length) is int and length > 0 else None for length in shape]


def stated_input(model: wb.Model, shape: Sequence[Any]) -> dict[str, Any]:
    """Return a network's `preprocessing` and `fixed_batch`, from the shape of its input."""
    lengths = fixed_lengths(shape)
    if len(lengths) == 5 or model.history:
        frames = lengths.pop(1) if len(lengths) == 5 else 0
        if not model.history or frames not in (None, model.history):
            fix = f"Give `history: {frames or 'T'}`." if frames != 0 else "Remove `history`."
            raise wb.InputError(
                f"The model takes shape {list(shape)}, and a history of T frames has the shape "
                f"(N, T, C, H, W). {fix}"
            )
    has_channels = len(lengths) == 4 and (lengths[1] in (1, 3, None) or lengths[3] in (1, 3, None))
    if not has_channels:
        raise wb.InputError(
            f"The model takes shape {list(shape)}, not a batch of images with one channel or "
            "three. Wrap it in a function, and write `type: callable`."
        )
    keys: dict[str, Any] = {"layout": "nchw"}
    batch, channels, height, width = lengths
    if width in (1, 3) and channels not in (1, 3):
        keys["layout"] = "nhwc"
        batch, height, width, channels = lengths
    if channels == 1:
        keys["color"] = "gray"
    colour_fits = not channels or (model.color == "gray") == (channels == 1)
    if "color" in model.model_fields_set and not colour_fits:
        raise wb.InputError(
            f"The model takes shape {list(shape)}, which does not fit `color: {model.color}`. "
            "Remove `color` from the suite."
        )
    if height and width:
        if model.height and (model.height, model.width) != (height, width):
            raise wb.InputError(
                f"The model's file fixes its input at height {height} and width {width}. "
                "Remove `height` and `width` from the suite."
            )
        keys |= {"height": height, "width": width}
    return {"preprocessing": keys, "fixed_batch": batch}


def own_keys(model: wb.Model) -> set[str]:
    """Return the preprocessing keys that the suite gives and a library's processor would ignore."""
    return model.model_fields_set & set(wb.Preprocessing.model_fields) - {"crop"}


def image_input(model: wb.Model, names: Sequence[str]) -> str:
    """Return which of a file's inputs is the image, once `inputs` has filled all the others."""
    for name in model.inputs:
        if name not in names:
            raise wb.InputError(f"The model has no input '{name}'. {tools.suggest(name, names)}")
    unfilled = [name for name in names if name not in model.inputs]
    if len(unfilled) != 1:
        raise wb.InputError(
            f"The model takes {tools.abridge(names)}. Give a column of the dataset for each but "
            f"the image, as in `inputs: {{{names[-1]}: COLUMN}}`. For any other kind of input, "
            "wrap the model in a function and write `type: callable`."
        )
    return unfilled[0]


def row_shape(name: str, shape: Sequence[Any]) -> tuple[int, ...]:
    """Return the shape in which an input takes one number for each image, such as (-1, 1)."""
    if any(length not in (1, None) for length in fixed_lengths(shape)[1:]):
        raise wb.InputError(
            f"The model's input '{name}' has shape {list(shape)}, but a column gives one number "
            "for each image. Wrap the model in a function, and write `type: callable`."
        )
    return (-1, *[1] * (len(shape) - 1)) if len(shape) else ()


def refuse_fractions(name: str, column: Any) -> None:
    """Refuse an array or a tensor that an input of whole numbers would cut short."""
    fractions = column[column % 1 != 0]
    if len(fractions):
        raise wb.InputError(
            f"the model's input '{name}' takes whole numbers, so it cannot hold "
            f"{float(fractions[0]):g}. Check its column in `inputs`."
        )
