from .columns import Column as Column
from .console import say as say
from .files import claim as claim, read_text as read_text, write_file as write_file
from .fingerprint import digest as digest
from .images import (
    IMAGE_SUFFIXES as IMAGE_SUFFIXES,
    list_images as list_images,
    open_image as open_image,
    read_image as read_image,
    size_of as size_of,
)
from .messages import (
    abridge as abridge,
    blame as blame,
    explained as explained,
    located as located,
    require as require,
    suggest as suggest,
)
from .tables import Row as Row, read_table as read_table
from .thumbnails import data_uri as data_uri, thumbnail as thumbnail
