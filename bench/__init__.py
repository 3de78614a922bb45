"""Benchmarks of nnc beside its peers. Run `python -m bench --help`."""
