"""Every limit of size, in one place. Each lies above what a real study needs."""

EXPRESSION_LENGTH = 10_000  # characters in a constraint or a formula
EXPRESSION_DEPTH = 64  # operations nested in one another; a sum of any length counts once
