"""Which member of an ensemble of attacks broke which share of the samples."""

import washboard as wb
from washboard.reports.page import Table, Value, cell, digest, in_words

PREFIX = "broken_by."


def member_table(results: wb.Results) -> Table:
    """A row for each condition whose measures name members. Most runs have none."""
    shares = {
        name: {key: share for key, share in result.measures.items() if key.startswith(PREFIX)}
        for name, result in results.conditions.items()
    }
    members = list(dict.fromkeys(key for found in shares.values() for key in found))
    rows: list[list[Value]] = [
        [
            digest.link(name),
            *(cell(100 * found[key], "%") if key in found else "" for key in members),
        ]
        for name, found in shares.items()
        if found
    ]
    titles = [f"{in_words(key.removeprefix(PREFIX))} (%)" for key in members]
    caption = "The share of the samples that each member broke, or on which it did most harm."
    return Table(["Attack", *titles], rows, caption)
