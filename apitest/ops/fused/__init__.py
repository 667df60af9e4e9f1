"""Fused and quantized operators."""
