"""The section that a command may have in a suite, under its own name.

It holds the command's `suite_keys`, and values for its own options, which flags override.
"""

from collections.abc import Mapping
from typing import Any

from washboard.api.command import Command
from washboard.api.plugin import Plugin
from washboard.errors import InputError
from washboard.registry import Registry
from washboard.suite.sections import Sections, look_up
from washboard.suite.validation import build, refuse_unknown
from washboard.suite.yaml_reading import key_of, where


def commands_with_sections(registry: Registry) -> dict[str, type[Command]]:
    return {cls.name: cls for cls in registry.all(Command) if cls.suite_keys is not None}


def read_sections(
    sections: Sections, commands: Mapping[str, type[Command]], document: Mapping[Any, Any]
) -> dict[str, Any]:
    """Each section's `suite_keys`, validated."""
    read = {}
    for name, command in commands.items():
        section, title = document.get(name), f"the `{name}` section"
        if section is None:
            continue
        if not isinstance(section, Mapping):
            raise InputError(f"{where(key_of(document, name))}: {title} is a mapping of keys.")
        declared, options = command.suite_keys, command.section_options()
        assert declared is not None
        keys = {key: value for key, value in section.items() if key not in options}
        if issubclass(declared, Plugin):
            declared, keys = look_up(sections.registry, declared, keys)
        refuse_unknown(keys, [*declared.model_fields, *options], title)
        read[name] = build(declared, keys, title, near=section, context=sections.context)
    return read
