"""Fourier transforms, convolution and windows."""
