"""The dataset keys that say what the values in a mask mean."""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._classes import key
from washboard_plugins.tasks.segmentation.mask_sources import PaletteReading
from washboard_plugins.tasks.segmentation.masks import NOTHING, Legend


def _from_hex(value: Any) -> Any:
    return tuple(bytes.fromhex(value[1:])) if str(value).startswith("#") else value


def _listed(value: Any) -> Any:
    return value if value is None or isinstance(value, list | tuple) else [value]


def _ignoring(index: int, meanings: dict[Any, int]) -> dict[Any, int]:
    """Return the ids' or colours' meanings, with those of one class ignored."""
    return {value: NOTHING if meaning == index else meaning for value, meaning in meanings.items()}


Byte = Annotated[int, Field(ge=0, le=255)]
Colour = Annotated[tuple[Byte, Byte, Byte], BeforeValidator(_from_hex)]
Ignored = Annotated[int | Colour | str, Field(union_mode="left_to_right")]


class MaskKeys(wb.Options):
    init_questions = {"classes": True, "ignore": False}

    classes: wb.Names = Field((), description="The classes, in the order of their ids from 0.")
    ids: dict[int, str] = Field({}, description="Each mask id's class, if not in that order.")
    colors: dict[str, Colour] = Field({}, description="Each class's colour, in colour masks.")
    ignore: Annotated[
        tuple[Ignored, ...] | None,
        BeforeValidator(_listed, json_schema_input_type=list[Ignored] | Ignored),
    ] = Field(
        None, description="Ids, colours or classes to leave out. 255, except with two classes."
    )
    palette: PaletteReading | None = Field(
        None, description="Whether a palette mask's ids are its `indices` or the `greys` it shows."
    )

    @property
    def names(self) -> tuple[str, ...]:
        return self.classes or tuple(dict.fromkeys(self.colors or self.ids.values()))

    @cached_property
    def legend(self) -> Legend:
        ids = {value: self._index(name) for value, name in self.ids.items()}
        ids = ids or {index: index for index in range(len(self.names))}
        colours = {colour: self._index(name) for name, colour in self.colors.items()}
        if len(colours) < len(self.colors):
            raise wb.InputError("two classes share one of the dataset's `colors`. Merge them.")
        # In a mask of two classes, 255 is more often the second one.
        default = (255,) if len(self.names) != 2 and 255 not in ids else ()
        for item in default if self.ignore is None else self.ignore:
            if isinstance(item, str):
                ids = _ignoring(self._index(item), ids)
                colours = _ignoring(self._index(item), colours)
            elif isinstance(item, int):
                if colours and not self.ids:
                    colours = _ignoring(item, colours)
                ids[item] = NOTHING
            elif colours:
                colours[item] = NOTHING
            else:
                raise wb.InputError("`ignore` holds a colour, so give the dataset's `colors` too.")
        return Legend(ids, colours, self.palette)

    @cached_property
    def scored(self) -> wb.Array:
        """For each class, whether a mask can hold it."""
        meanings = self.legend.colours or self.legend.ids
        return np.isin(np.arange(len(self.names)), list(meanings.values()))

    def _index(self, name: str) -> int:
        keys = list(map(key, self.names))
        if key(name) not in keys:
            raise wb.InputError(
                f"the dataset has no class '{name}'. {tools.suggest(name, self.names)}"
            )
        return keys.index(key(name))
