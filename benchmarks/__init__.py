"""Measures provevi beside its peers. See docs/performance.md."""
