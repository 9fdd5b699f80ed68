"""Speed and memory, as ratios within one run. Run one from the checkout as `python -m benchmarks.NAME`."""
