"""Loops over pixels that take several times as long when written with whole arrays.

Importing this starts Numba, which takes half a second, so import it where it is needed.
"""

import numpy as np

import washboard as wb
from washboard import tools


@tools.compiled
def _rounded(value: float) -> np.int32:
    return np.int32(np.rint(value))


@tools.compiled
def jumble(pixels: wb.Array, draws: wb.Array, moves: wb.Array, margin: int) -> None:
    """Let each pixel copy a random neighbour, last pixel first, so that copies are copied too.

    The two bytes of its draw pick one of the 256 `moves` down, and one across.
    """
    height, width = pixels.shape
    flat, moves_down = pixels.ravel(), moves * width
    for y in range(height - margin, margin, -1):
        for x in range(width - margin, margin, -1):
            place, draw = y * width + x, draws[y, np.uintp(x)]
            source = place + moves_down[draw >> 8] + moves[draw & 255]
            flat[np.uintp(place)] = flat[np.uintp(source)]  # an unsigned index is quicker


@tools.compiled
def pick(table: wb.Array, rows: wb.Array, columns: wb.Array) -> wb.Array:
    """The table's entry for each pair of a row and a column."""
    picked = np.empty(len(rows), np.uint8)
    for index in range(len(rows)):
        picked[index] = table[rows[index], columns[index]]
    return picked


@tools.compiled
def _filter_line(total: wb.Array, values: wb.Array, stride: int, taps: wb.Array) -> None:
    """Set `total` to the sum of each symmetric tap times the values that many strides along."""
    reach = len(taps) // 2
    middle, tap = values[reach * stride :], taps[reach]
    for x in range(len(total)):
        total[x] = tap * middle[x]
    for step in range(reach):
        near, far, tap = values[step * stride :], values[(2 * reach - step) * stride :], taps[step]
        for x in range(len(total)):
            total[x] += tap * (near[x] + far[x])


@tools.compiled
def symmetric_blur(padded: wb.Array, taps: wb.Array, float_taps: wb.Array) -> wb.Array:
    """Filter rows of RGB values both ways, exactly, and drop their margin.

    The taps are whole numbers that add up to 256, given both as uint16 and as float32.
    """
    (height, length), margins = padded.shape, len(taps) - 1
    blurred = np.empty((height - margins, length - 3 * margins), np.uint8)
    columns, floats = np.empty(length, np.uint16), np.empty(length, np.float32)
    total = np.empty(blurred.shape[1], np.float32)
    for y in range(len(blurred)):
        _filter_line(columns, padded[y:].ravel(), length, taps)
        for x in range(length):
            floats[x] = columns[x]
        _filter_line(total, floats, 3, float_taps)
        row = blurred[y]
        for x in range(len(row)):
            row[x] = (np.int32(total[x]) + (1 << 15)) >> 16
    return blurred


@tools.compiled
def _add_pair(total: wb.Array, first: wb.Array, second: wb.Array) -> None:
    for index in range(len(total)):
        total[index] += np.uint16(first[index] + second[index])


@tools.compiled
def disc_mean(padded: wb.Array, spans: wb.Array, area: int, rim: float) -> wb.Array:
    """The mean over a disc, in rows of RGB values that have a margin of the disc's radius.

    `spans` says how far up each column of the disc reaches, from its centre outwards. The outermost
    row and column on each side count `rim` more, over the length of the next one in.
    """
    reach, share = len(spans) - 1, np.float32(1 / area)
    height, length = padded.shape[0] - 2 * reach, padded.shape[1] - 6 * reach
    means = np.empty((height, length), np.uint8)
    columns = np.empty(padded.shape[1], np.uint16)
    total, edges = np.empty(length, np.int32), np.empty(length, np.uint16)
    for y in range(height):
        middle = y + reach
        for index in range(len(columns)):
            columns[index] = padded[middle, index]
        for index in range(length):
            total[index] = edges[index] = 0
        # The disc is added up column by column. These grow from its sides to its centre.
        grown = 0
        for across in range(reach, -1, -1):
            while grown < spans[across]:
                grown += 1
                _add_pair(columns, padded[middle - grown], padded[middle + grown])
            if across:
                _add_pair(total, columns[3 * (reach - across) :], columns[3 * (reach + across) :])
            if rim and across == reach - 1:
                _add_pair(edges, columns, columns[6 * reach :])
                for x in range(reach - grown, reach + grown + 1):
                    _add_pair(edges, padded[y, 3 * x :], padded[y + 2 * reach, 3 * x :])
        centre, row = columns[3 * reach :], means[y]
        for index in range(length):
            extra = np.rint(np.float32(edges[index]) * np.float32(rim))
            mean = (np.float32(np.int32(total[index] + centre[index])) + extra) * share
            row[index] = _rounded(min(mean, np.float32(255)))
    return means


@tools.compiled
def brighten(red: wb.Array, green: wb.Array, blue: wb.Array, gain: float) -> None:
    """Add `gain` grey levels to each pixel's HSV value, in place."""
    for index in range(len(red)):
        r, g, b = np.float32(red[index]), np.float32(green[index]), np.float32(blue[index])
        value = max(r, g, b)
        raised = min(value + np.float32(gain), np.float32(255))
        if value == 0:  # black has no hue, and turns grey
            r = g = b = value = np.float32(1)
        red[index] = _rounded(r / value * raised)
        green[index] = _rounded(g / value * raised)
        blue[index] = _rounded(b / value * raised)


@tools.compiled
def saturate(red: wb.Array, green: wb.Array, blue: wb.Array, gain: float, offset: float) -> None:
    """Multiply each pixel's HSV saturation by `gain` and add `offset`, in place."""
    for index in range(len(red)):
        r, g, b = np.float32(red[index]), np.float32(green[index]), np.float32(blue[index])
        value = max(r, g, b)
        chroma = value - min(r, g, b)
        wanted = min(chroma * np.float32(gain) + value * np.float32(offset), value)
        if chroma == 0:  # grey has hue 0, and turns red
            chroma = np.float32(1)
            g = b = value - chroma
        red[index] = _rounded(value - (value - r) / chroma * wanted)
        green[index] = _rounded(value - (value - g) / chroma * wanted)
        blue[index] = _rounded(value - (value - b) / chroma * wanted)
