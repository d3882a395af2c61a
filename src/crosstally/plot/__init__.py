"""Plots of tables and results."""
