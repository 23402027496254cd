"""The limit on what a file may become in memory, checked before that memory is taken."""

from dataclasses import dataclass

from gpufs._utils.errors import Option, OptionError

DEFAULT_MAX_BYTES = 2 * 10**9
BYTES_PER_NUMBER = 8
BYTES_PER_INDEX = 4  # which a sparse matrix stores beside each value
BYTES_PER_STRING = 64  # a short Python string, and the pointer to it


@dataclass(frozen=True)
class Limit:
    max_bytes: int

    def check(self, n_bytes: int) -> None:
        if n_bytes > self.max_bytes:
            problem = (
                f"it unpacks to at least {n_bytes / 1e6:,.6g} MB, more than the limit of "
                f"{self.max_bytes / 1e6:,.6g} MB. If that is expected and the memory is there,"
            )
            raise OptionError(f"{problem} raise ", Option("max_size"), ".")

    def check_matrix(
        self,
        n_rows: int,
        n_columns: int,
        n_values: int = 0,
        bytes_per_value: int = BYTES_PER_NUMBER,
    ) -> None:
        """Count the stored values, and a name for each row and column, even an empty one."""
        n_names = int(n_rows) + int(n_columns)
        self.check(BYTES_PER_STRING * n_names + bytes_per_value * int(n_values))

    def check_text(
        self, n_rows: int, n_columns: int, n_values: int, bytes_per_value: int = BYTES_PER_NUMBER
    ) -> None:
        """Count a matrix whose values are all written out, as text within the limit.

        Its numbers are a few times the text at most, so only a lowered limit counts them. Else
        the default would refuse 500 MB of genotypes.
        """
        is_lowered = self.max_bytes < DEFAULT_MAX_BYTES
        self.check_matrix(n_rows, n_columns, n_values if is_lowered else 0, bytes_per_value)
