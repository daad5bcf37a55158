"""Radial basis function networks on k-means centres."""
