"""Fitted models, residuals and test statistics."""
