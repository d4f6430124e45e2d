"""`ItemKNN` on Dask, for more ratings than one machine holds."""

try:
    import distributed as _  # noqa: F401
except ImportError as error:
    raise ImportError(
        "nearkin.distributed needs Dask: install nearkin with the extra [dask]"
    ) from error

from .fitting import fit
from .serving import recommend

__all__ = ["fit", "recommend"]
