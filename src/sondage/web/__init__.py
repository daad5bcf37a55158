"""The workbench: a page over `Study`, for people who write no code.

`server` listens behind `guard`. One `bench.Bench` follows the study's folder for every open tab, and each
tab's `page` shows it through views. Whatever reads the disk or computes runs `aside`, off the event loop.
"""
