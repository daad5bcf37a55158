"""The marginal criterion: where the true inputs may lie, the integral over them, and the fit."""
