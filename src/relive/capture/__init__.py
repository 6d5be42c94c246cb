"""Catching tool and model calls: the scope that says who answers them, and the patches that route them."""
