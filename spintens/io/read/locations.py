"""Counting locations."""

from spintens.geometry.locations import count_distinct as count_distinct
