//! The control-plane harness, end-to-end suites, demo and benchmark.
