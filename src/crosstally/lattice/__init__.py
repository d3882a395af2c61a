"""Recursions and formulas for the number of tables, shared by samplers and counters."""
