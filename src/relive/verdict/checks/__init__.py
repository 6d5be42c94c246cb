"""One module for each check. `judge.CHECKS` lists them."""
