"""Until `pin` and `update` import these from their own file."""

from relive.run.import_paths import ImportPath as FunctionAt
from relive.run.import_paths import import_tools

__all__ = ["FunctionAt", "import_tools"]
