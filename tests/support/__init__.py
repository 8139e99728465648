"""Real servers, real processes and shortcuts, for the tests and the benchmarks."""
