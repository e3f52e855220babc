"""Labelled shapes, their categories and frames, and the words that describe their parts."""
