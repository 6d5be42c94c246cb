"""Whether two wordings of one text say the same. `changes` is the way in."""
