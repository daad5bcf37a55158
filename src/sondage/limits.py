"""Every limit of size, in one place. Each lies above what a real study needs."""
