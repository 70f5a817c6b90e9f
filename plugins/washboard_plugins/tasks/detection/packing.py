"""Detection records in about 11 bits a detection, for a baseline that would be too large.

Average precision depends on which hits of its class a detection ranks above, and not on its score.
So the misses between two hits share one score, and then need only the images that they are in.
Boxes are left out, since they are only drawn.
"""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np
import safetensors.numpy

import washboard as wb
from washboard_plugins.metrics.consistency import Consistency
from washboard_plugins.tasks.detection.average_precision import (
    MeanAveragePrecision,
    MeanAveragePrecision50,
)
from washboard_plugins.tasks.detection.box_metric import BoxMetric, has_sizes
from washboard_plugins.tasks.detection.operating_point import Precision, Recall
from washboard_plugins.tasks.detection.ranking import as_integers, as_scores, changes, ranked

# Any other metric, even a subclass of these, might read the scores or the boxes themselves.
_SERVED = (MeanAveragePrecision, MeanAveragePrecision50, Recall, Precision, Consistency)
_OUTCOMES, _SIZED_OUTCOMES = ("matched", "excused"), ("sized_matched", "sized_excused")
_PER_DETECTION = {"scores", "classes", "boxes", *_OUTCOMES, *_SIZED_OUTCOMES}


def pack(records: wb.Records, metrics: Sequence[wb.Metric]) -> bytes | None:
    """The detections go in levels, each of which has one class and one score."""
    if not all(type(metric) in _SERVED for metric in metrics):
        return None
    by_size = any(isinstance(metric, BoxMetric) and metric.size for metric in metrics)
    names = _OUTCOMES + _SIZED_OUTCOMES if by_size and has_sizes(records) else _OUTCOMES
    cut_offs = [
        metric.cut_off(records.task) for metric in metrics if isinstance(metric, Recall | Precision)
    ]
    found, scores = records.ragged("classes"), records.ragged("scores").values
    order = ranked(found.values, scores)
    classes, samples = found.values[order], found.owners[order]
    outcomes = {name: records.ragged(name).values[order] for name in names}
    is_hit = (outcomes["matched"] | outcomes.get("sized_matched", 0)) != 0
    coarse, with_hit = _coarse_scores(classes, scores[order], is_hit, cut_offs)

    # Like values compress better together, so the levels that hold a hit come first.
    level = np.cumsum(changes(classes) | changes(coarse))
    order = np.lexsort((samples, level, ~with_hit))
    starts = np.flatnonzero(changes(level[order]))
    steps = np.diff(samples[order], prepend=0)
    steps[starts] = samples[order][starts]
    arrays = {
        "level/size": np.diff(starts, append=len(order)).astype(np.int32),
        "level/class": classes[order][starts],
        "level/fall": -np.diff(coarse[order][starts], prepend=0),
        "sample_steps": steps.astype(np.min_scalar_type(len(records))),
        "detections": found.lengths.astype(np.int32),
    }
    arrays |= {f"outcome/{name}": bits[order] for name, bits in outcomes.items()}
    for name, column in records.columns.items():
        if name in _PER_DETECTION:
            continue
        if isinstance(column, wb.Ragged):
            arrays |= {f"column/{name}": column.values, f"lengths/{name}": column.lengths}
        else:
            arrays[f"column/{name}"] = column
    return _compressed(arrays)


def unpack(task: wb.Task, packed: bytes) -> wb.Records:
    """An image's detections come back in another order, which is the same wherever scores tie."""
    arrays = _decompressed(packed)
    sizes, lengths = arrays["level/size"], arrays["detections"]
    walked = np.append(0, arrays["sample_steps"].cumsum(dtype=np.int64))
    samples = walked[1:] - np.repeat(walked[sizes.cumsum() - sizes], sizes)
    order = np.argsort(samples.astype(np.min_scalar_type(len(lengths))), kind="stable")
    levels = np.repeat(np.arange(len(sizes)), sizes)[order]
    columns: dict[str, wb.Array | wb.Ragged] = {
        "scores": wb.Ragged(as_scores(-arrays["level/fall"].cumsum())[levels], lengths),
        "classes": wb.Ragged(arrays["level/class"][levels], lengths),
    }
    for key, values in arrays.items():
        kind, _, name = key.partition("/")
        if kind == "outcome":
            columns[name] = wb.Ragged(values[order], lengths)
        elif kind == "column":
            own_lengths = arrays.get(f"lengths/{name}")
            columns[name] = values if own_lengths is None else wb.Ragged(values, own_lengths)
    return wb.Records(task, columns)


def _coarse_scores(
    classes: wb.Array, scores: wb.Array, is_hit: wb.Array, cut_offs: Sequence[float]
) -> tuple[wb.Array, wb.Array]:
    """For ranked detections: a score, as an integer, and whether it is the score of a hit.

    The new scores rank every detection against the hits and the cut-offs as the real ones do. They
    count down in the smallest steps from the best score of a class between two cut-offs.
    """
    tie = np.cumsum(changes(classes) | changes(scores))
    with_hit = np.isin(tie, tie[is_hit])
    band = np.searchsorted(np.sort(np.array(cut_offs, np.float32)), scores, side="right")
    opens_band = changes(classes) | changes(band)
    level = np.cumsum(opens_band | changes(np.where(with_hit, tie, 0)))
    best = np.flatnonzero(opens_band)[opens_band.cumsum() - 1]
    return as_integers(scores[best]) - (level - level[best]), with_hit


def _compressed(arrays: Mapping[str, wb.Array]) -> bytes:
    """Each array is split by byte, so that Huffman codes can be fitted to each place value."""
    planes = {
        f"{name}:{values.dtype.str}": values.view(np.uint8).reshape(-1, values.itemsize).T.copy()
        for name, values in arrays.items()
    }
    compressor = zlib.compressobj(memLevel=9, strategy=zlib.Z_RLE)
    return compressor.compress(safetensors.numpy.save(planes)) + compressor.flush()


def _decompressed(packed: bytes) -> dict[str, wb.Array]:
    arrays = {}
    for key, planes in sorted(safetensors.numpy.load(zlib.decompress(packed)).items()):
        name, _, dtype = key.rpartition(":")
        arrays[name] = np.stack(list(planes), axis=1).ravel().view(dtype)
    return arrays
