"""One framework or protocol each; interception only."""
