"""A user's formula as a model. Nothing is imported here, since a status needs `summary` alone."""
