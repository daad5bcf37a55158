"""Benchmarks of Sondage and its peers. Run each as `python -m benchmarks.NAME`."""
