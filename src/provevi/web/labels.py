"""Short names for a page."""

from collections import Counter
from collections.abc import Collection

from provevi.model import wording


def project_names(projects: Collection[str]) -> dict[str, str]:
    """Name each by its folder, or by its whole path where two folders have the same name."""
    names = {project: wording.project_name(project) for project in projects}
    uses = Counter(names.values())
    return {project: name if uses[name] == 1 else project for project, name in names.items()}
