"""Resizing, regions of interest and object detection."""
