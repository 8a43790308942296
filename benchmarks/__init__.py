"""The benchmarks print each figure beside a baseline from the same run."""
