"""A study: its definition, its runs, their store, and `Study`, which joins them to models and designs."""
