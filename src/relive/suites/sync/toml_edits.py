"""Until their users import these from `suite_file`."""

from relive.suites.suite_file import comments_in, rewritten, table_in, with_comments

__all__ = ["comments_in", "rewritten", "table_in", "with_comments"]
