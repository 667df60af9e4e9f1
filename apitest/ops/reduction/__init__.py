"""Reductions, statistics, scans and histograms."""
