"""Models of one response. Arrays in, arrays out: no files and no pandas."""
