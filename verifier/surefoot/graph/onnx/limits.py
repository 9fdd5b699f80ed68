"""The largest model that the reader takes. Each limit is checked before the memory is spent."""

from dataclasses import dataclass

from surefoot.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise InputError(f"it needs {count:,} {self.unit}, and the limit is {self.most:,}. Use a smaller model.")


FILE_BYTES = Limit(256 * 2**20, "bytes")
NODES = Limit(20_000, "nodes")
NEURONS = Limit(1_000_000, "neurons")
WEIGHTS = Limit(64_000_000, "weights, counting a kernel once at each position")
ARGUMENTS = Limit(20_000, "values in one tensor that is compared or looked up")
ELEMENTS = Limit(4_000_000, "numbers in one tensor")
TREES = Limit(100_000, "trees")
TREE_NODES = Limit(4_000_000, "tree nodes")
TREE_DEPTH = 1000
LEAF_VALUES = Limit(32_000_000, "leaves times outputs")
ALL_ELEMENTS = Limit(64_000_000, "numbers in all computed tensors")
