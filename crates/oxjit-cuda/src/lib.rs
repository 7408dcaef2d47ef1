//! The NVIDIA driver: devices, memory, streams and launches.
