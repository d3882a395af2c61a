"""The number of tables with given margins."""
