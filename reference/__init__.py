"""Plain implementations and seeded data that both the tests and the benchmarks compare with."""
