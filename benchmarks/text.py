"""Text for generated sessions, drawn from the running interpreter's standard library."""

import base64
import math
import random
import re
import sysconfig
import uuid
from pathlib import Path

SKIPPED_FOLDERS = {"site-packages", "test", "tests", "idle_test", "encodings", "pydoc_data"}
WORD = re.compile(r"([A-Za-z_]{5,})")


class Text:
    """Code, prose and opaque strings that repeat about as little as real work does.

    The standard library is far smaller than a large history, so every draw renames a share of
    its words. Otherwise a deduplicating store would look much better here than on real data.
    """

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        root = Path(sysconfig.get_paths()["stdlib"])
        sources = [
            path.read_text("utf-8", "replace")
            for path in sorted(root.rglob("*.py"))
            if not SKIPPED_FOLDERS & set(path.relative_to(root).parts)
            and not path.name.startswith("_sysconfigdata")
        ]
        self.modules = [source.splitlines() for source in sources if source.count("\n") > 150]
        docstrings = (doc for source in sources for doc in re.findall(r'(?s)"""(.*?)"""', source))
        prose = " ".join(" ".join(docstrings).split())
        self.sentences = re.findall(r"[A-Z][a-z]+(?: [a-z_,']+){5,30}\.", prose)
        self.words = sorted(set(re.findall(r"\b[a-z]{3,9}\b", " ".join(self.sentences))))

    def size(self, median: float, sigma: float, most: int) -> int:
        """Draw from a log-normal distribution: usually small, now and then very large."""
        return max(1, min(most, round(self.rng.lognormvariate(math.log(median), sigma))))

    def name(self) -> str:
        return "_".join(self.rng.choices(self.words, k=2))

    def code(self, lines: int) -> str:
        module = self.rng.choice(self.modules)
        start = self.rng.randrange(max(1, len(module) - lines))
        return self._reword("\n".join(module[start : start + lines]), 0.25)

    def prose(self, sentences: int) -> str:
        return self._reword(" ".join(self.rng.choices(self.sentences, k=sentences)), 0.1)

    def test_log(self, lines: int) -> str:
        module = self.name()
        return "\n".join(
            f"tests/test_{module}.py::test_{self.name()} "
            f"{'FAILED' if self.rng.random() < 0.03 else 'PASSED'} [{100 * (n + 1) // lines:3d}%]"
            for n in range(lines)
        )

    def matches(self, lines: int) -> str:
        path = f"src/{self.name()}.py"
        return "\n".join(
            f"{path}:{self.rng.randrange(1, 900)}:{line}"
            for line in self.code(lines).splitlines()
            if line.strip()
        )

    def opaque(self, size: int) -> str:
        return base64.urlsafe_b64encode(self.rng.randbytes(size)).decode()

    def token(self, prefix: str) -> str:
        return prefix + self.rng.randbytes(12).hex()

    def uuid(self) -> str:
        return str(uuid.UUID(bytes=self.rng.randbytes(16), version=4))

    def _reword(self, text: str, share: float) -> str:
        parts = WORD.split(text)
        words = dict.fromkeys(parts[1::2])
        renamed = {word: self.name() for word in words if self.rng.random() < share}
        return "".join(renamed.get(part, part) for part in parts)
