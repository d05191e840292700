"""Checks of the manual: its links, and the examples on the three pages for newcomers."""
