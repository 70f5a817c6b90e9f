"""A sample's hashes, by which runs are resumed and paired. Stored baselines depend on their form."""

import uuid
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path

from washboard.api.dataset import Dataset, Sample
from washboard.arrays import Image
from washboard.errors import InputError
from washboard.samples.decoding import decode
from washboard.tools.fingerprint import Opaque, Serialised, digest, digest_or_none, short_digest
from washboard.tools.images import check_image


@dataclass(frozen=True, slots=True)
class Hashes:
    """The hashes of one sample as it was first read. None marks a label that cannot be hashed."""

    picture: str
    label: str | None
    whole: str | None
    """Covers the id and the group too, for the fingerprint of the dataset."""
    content: str | None
    """Covers what the model sees and is scored against, for pairing with a baseline."""
    record: str
    """Covers everything that the sample brings to a record, for resuming."""

    def check_unchanged(self, sample: Sample, image: Image) -> None:
        """Refuse a sample that has changed, since its records are stored under these hashes."""
        picture = digest_or_none(sample.image) or digest(image)
        if (picture, digest_or_none(sample.label)) != (self.picture, self.label):
            raise InputError(
                "its image or label changed while the run was reading the dataset. Let the data "
                "settle, take out any random transform, and run this again; finished work is kept."
            )


def hash_sample(sample: Sample, dataset: Dataset, clip: str | None) -> Hashes:
    """Hash a sample, and refuse it if its file is damaged."""
    if isinstance(sample.image, Path):
        check_image(sample.image)
    picture = digest_or_none(sample.image) or digest(decode(sample))
    try:
        serialised = Serialised(sample.label)  # once, since it may have to fetch a mask
    except Opaque:
        return Hashes(picture, None, None, None, record=uuid.uuid4().hex[:16])  # never resumed
    label = digest(serialised)
    whole = digest_or_none(sample.id, picture, serialised, sample.group)
    camera = dataset.camera.seen_in(None, dataset.every).model_dump(exclude_none=True)
    framing = dataset.resize, dataset.crop, camera, sample.depth or dataset.depth
    content = short_digest(picture, label, framing)
    # Baselines pair by less than a label may hold: they leave out the areas of its objects.
    in_full = digest_or_none(_all_fields(sample.label)) if is_dataclass(sample.label) else False
    record = short_digest(content, sample.id, clip, repr(sample.metadata), in_full)
    return Hashes(picture, label, whole, content, record)


def _all_fields(label: object) -> object:
    if is_dataclass(label):
        return [_all_fields(getattr(label, field.name)) for field in fields(label)]
    return label
