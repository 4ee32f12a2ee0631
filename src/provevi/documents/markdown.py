"""Write sessions as Markdown."""

from collections.abc import Iterable, Iterator

from provevi.documents import calls, labels
from provevi.documents.markdown_text import code, fenced, plain, prose, quoted
from provevi.documents.outline import Outline
from provevi.model import wording
from provevi.model.transcripts import Texts, Transcript
from provevi.model.views import Activity, Session

DEEPEST = 6  # A subagent's work is quoted once for each level, up to this.


def write(transcripts: Iterable[Transcript]) -> Iterator[str]:
    for transcript in transcripts:
        yield _header(transcript.session)
        depths: dict[str | None, int] = {None: 0}
        for batch in Outline(transcript).batches():
            for activity, texts in zip(batch, transcript.read(batch), strict=True):
                depth = depths[activity.parent] + (activity.kind == "subagent")
                depths[activity.id] = depth = min(depth, DEEPEST)
                # The gap before a block belongs to the quotation that it continues.
                gap = ("> " * min(depth, depths[activity.parent])).rstrip()
                if text := "\n\n".join(_blocks(transcript.session, activity, texts)):
                    yield f"{gap}\n{quoted(text, depth)}\n"
        yield "\n"


def _header(session: Session) -> str:
    facts = {
        "Session": code(session.id),
        "Project": code(session.project or ""),
        "Branch": code(session.branch or ""),
        "Agent": plain(f"{session.agent} {session.agent_version or ''}"),
        "Models": plain(", ".join(session.models)),
        "Started": labels.moment(session.started_at),
        "Work": ", ".join(labels.work(session)),
        "Tokens": wording.tokens(session.tokens.total, session.partial_calls),
        "Cost": plain(wording.dollars(session.cost_usd, session.at_least)),
    }
    lines = "".join(f"- **{name}:** {value}\n" for name, value in facts.items() if value)
    return f"# {plain(session.title or 'Session ' + session.id)}\n\n{lines}"


def _blocks(session: Session, activity: Activity, texts: Texts) -> Iterator[str]:
    edits = calls.diffs_of(session.agent, activity, texts)
    yield _heading(session, activity, texts, edits)
    if text := texts.get("prompt"):
        is_written = labels.is_prompt(activity) or activity.kind == "subagent"
        yield quoted(prose(text)) if is_written else fenced(text)
    if text := texts.get("thinking"):
        yield quoted(f"*Thinking*\n\n{prose(text)}")
    if text := texts.get("answer"):
        yield prose(text)
    for diff in edits:
        if len(edits) > 1 or diff.note:
            yield f"File {code(diff.edit.path)} {plain(diff.note)}".rstrip()
        if diff.lines:
            yield fenced("\n".join(line.sign + line.text for line in diff.lines), "diff")
    if not edits and (text := texts.get("input")):
        found = labels.arguments(text)
        if len(found) > 1:
            yield fenced("\n".join(f"{name}: {value}" for name, value, _ in found))
        elif found and found[0][1] != activity.summary:
            yield fenced(found[0][1])
    if text := texts.get("output"):
        yield fenced(text, "text")


def _heading(session: Session, activity: Activity, texts: Texts, edits: list[calls.Diff]) -> str:
    name, gist = plain(labels.name(activity)), labels.gist(activity, session.project)
    notes = [labels.took(activity), labels.spending(activity)]
    if edits:
        gist = ", ".join(labels.short_path(path, session.project) for path in calls.paths(edits))
        notes.insert(0, f"+{sum(e.added for e in edits)} -{sum(e.removed for e in edits)}")
    if activity.kind == "turn":
        head, notes = f"## {name}", [labels.moment(activity.started_at), *notes]
    elif activity.kind == "subagent":
        head = f"### Subagent: {name}"
    elif activity.kind == "model_call" and activity.status == "ok":
        head = f"*{name}*"
    else:
        is_repeated = activity.kind == "model_call" and "answer" in texts
        head = f"**{name}** {'' if is_repeated or gist.startswith('{') else code(gist)}".rstrip()
    notes += [
        labels.approval(activity),
        f"inherited from {activity.inherited_from}" if activity.inherited_from else "",
        "replaced by a cleaned copy" if activity.replaced_at else "",
    ]
    status = [f"**{activity.status}**"] if activity.status != "ok" else []
    return " · ".join([head, *status, *map(plain, filter(None, notes))])
