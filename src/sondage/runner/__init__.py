"""Evaluating runs on an Executor. Nothing here knows a store or a model: see `loop.Desk`."""
