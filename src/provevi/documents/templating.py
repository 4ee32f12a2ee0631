"""Load a package's templates, for pages and for files alike."""

from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files

import jinja2
from jinja2.bccache import Bucket


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiling is most of a first page's time. Keep the result as Python does, where it can be."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)

    def get_source_checksum(self, source: str) -> str:
        """The compiled code also depends on Jinja, and on the settings below."""
        return super().get_source_checksum(jinja2.__version__ + _SETTINGS + source)


_OPTIONS = {"autoescape": True, "auto_reload": False, "trim_blocks": True, "lstrip_blocks": True}
_SETTINGS = repr(_OPTIONS)


def environment(package: str, visible: Callable[[str], str]) -> jinja2.Environment:
    """Every text that a template shows goes through `visible`, and is escaped."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        bytecode_cache=_Compiled(str(files(package) / "__pycache__")),
        undefined=jinja2.StrictUndefined,
        # A subclass of `str` is markup that was made here.
        finalize=lambda value: visible(value) if type(value) is str else value,
        **_OPTIONS,  # type: ignore[arg-type]
    )
