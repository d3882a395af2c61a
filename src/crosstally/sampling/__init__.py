"""Random tables with given margins."""
