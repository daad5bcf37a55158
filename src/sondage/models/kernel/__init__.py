"""Kernel networks: radial functions centred on the runs, whose inputs pass through learned maps."""
