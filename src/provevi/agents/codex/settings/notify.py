"""`notify`, which stands in for hooks that are locked out. Codex has room for only one program.

So provevi's words go in front of the user's, and end by running those.
"""

import shlex

from provevi.model.plans import Review, Settings, Wiring

NOTIFY = "notify"
SHELL, NAME = ["/bin/sh", "-c"], "provevi-notify"
WORDS = len(SHELL) + 2


def is_ours(settings: Settings) -> bool:
    words = settings.get(NOTIFY)
    return isinstance(words, list) and words[WORDS - 1 : WORDS] == [NAME]


def review(wiring: Wiring, settings: Settings, inherited: Settings, needed: bool) -> Review:
    """A program in the `inherited` settings would be hidden by this file's, so it is run too."""
    ours = tuple((NOTIFY, at) for at in reversed(range(WORDS))) if is_ours(settings) else ()
    if not needed:
        return Review(ours=ours)
    words = [*SHELL, _script(wiring, inherited.get(NOTIFY)), NAME]
    if ours:
        return Review(ours=ours, wanted={(NOTIFY, at): word for at, word in enumerate(words)})
    return Review(leading={(NOTIFY,): words})


def _script(wiring: Wiring, inherited: object) -> str:
    """Codex adds the payload as the last argument. The script needs no part of provevi to go on."""
    script = (
        f'for payload do :; done; printf %s "$payload" | {{ {wiring.hook_command}; }}; '
        '[ $# -lt 2 ] || exec "$@"'
    )
    if inherited and isinstance(inherited, list):
        script += f'; exec {shlex.join(map(str, inherited))} "$@"'
    return script
