"""Benchmarks, each of which can run the same workloads on a peer."""
