import washboard as wb

PLUGINS = {kind.name: kind for kind in wb.plugins_in("washboard_plugins.perturbations")}
"""The built-in perturbations and bundles, by name."""
