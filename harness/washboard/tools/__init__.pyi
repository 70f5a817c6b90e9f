from .columns import Column as Column
from .compiling import Quickened as Quickened, compiled as compiled
from .console import say as say
from .files import (
    claim as claim,
    read_text as read_text,
    readable as readable,
    refuse_to_replace as refuse_to_replace,
    safe_path as safe_path,
    write_file as write_file,
)
from .fingerprint import (
    code_digest as code_digest,
    digest as digest,
    digest_or_none as digest_or_none,
)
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
from .parallel import in_parallel as in_parallel, progress_bar as progress_bar
from .tables import Row as Row, read_table as read_table
from .thumbnails import data_uri as data_uri, thumbnail as thumbnail
from .yaml_writing import as_yaml as as_yaml, portable as portable
