"""Tests and effect sizes."""
