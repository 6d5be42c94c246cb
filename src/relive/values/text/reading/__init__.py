"""Reading the facts out of a text, in any spelling. `reader` is the way in."""
