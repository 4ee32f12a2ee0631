"""Check every member's store, and every log that the hub mirrors."""

from provevi.hub import accesses
from provevi.hub.hub import Hub
from provevi.hub.mirror import mirror
from provevi.ledger import verify as checking
from provevi.ledger.verdict import Verdict
from provevi.model.evidence import Verification
from provevi.model.hub import HubVerification, Member
from provevi.model.sync import Flag


def verify(hub: Hub, name: str | None = None) -> HubVerification:
    members = hub.members.all() if name is None else [hub.members.named(name)]
    flags: dict[str, list[Flag]] = {}
    results = {member.name: _of_member(hub, member, flags) for member in members}
    return HubVerification(all(each.ok for each in results.values()), results, flags)


def _of_member(hub: Hub, member: Member, flags: dict[str, list[Flag]]) -> Verification:
    verdict, is_begun = Verdict(), member.id not in accesses.waiting(hub.registry)
    try:
        with hub.store(member) as store:
            if found := [flag for each in mirror.machines(store) for flag in each.flags]:
                flags[member.name] = found
            # Each log starts with the note that its member was added.
            if store.ledger.end() or not is_begun:
                return mirror.verify(store)
            verdict.altered("the member's store has been deleted")
    except checking.FAULTS as error:
        checking.report(error, verdict)
    return verdict.conclude()
