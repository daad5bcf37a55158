"""Strategies: given what is known and what is pending, which runs come next."""
