"""Template matching by dynamic time warping."""
