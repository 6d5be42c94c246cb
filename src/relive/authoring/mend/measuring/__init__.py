"""`update --repeat`: attempts of an unchanged agent, what varied in them, and the baseline."""
