"""`python -m rsinfer` prints the folder to put on GST_PLUGIN_PATH."""

from ._installation import PLUGIN

print(PLUGIN.parent)
