"""Each check of `provevi.testing` fails for an adapter with that fault, and for no other."""

import json
import os
from itertools import count

import pytest

from provevi import adapters, testing
from provevi.adapters import Fact, HookContext, Reader, Usage, tool_call
from provevi.agents import registry
from provevi.agents.guard import Guarded
from provevi.testing import ContractBroken, Files, Hook, check
from tests.contract.pico import FILES, PAGE, Pico, PicoReader


class ToolReader(Reader):
    def read(self, record):
        return [tool_call(json.loads(record.data)["id"], "s1", "Shell", {"command": "make test"})]


class CountingReader(Reader):
    seen: int = 0

    def read(self, record):
        self.seen += 1
        return [tool_call(str(self.seen), "s1", "Shell")]


def pico(change=lambda fact: None, tools=ToolReader, **members):
    """With a hook route too. `change` is applied to each fact from the file."""

    class Changed(PicoReader):
        def read(self, record):
            facts = super().read(record)
            change(facts[-1])
            return facts

    sound = {
        "reports": {"file": "calls", "hook": "tools"},
        "redeliverable_hooks": ("tool",),
        "reader": lambda self, format: tools if format == "hook" else Changed,
        "hook_context": lambda self, payload: HookContext("s1"),
    }
    return type("Pico", (Pico,), sound | members)()


def setting(field, value):
    return lambda fact: setattr(fact, field, value(fact))


@pytest.fixture
def inputs(tmp_path):
    (tmp_path / "s1.pico").write_text(FILES["s1.pico"])
    return [Files(tmp_path / "s1.pico"), Hook("tool", b'{"id": "t1"}')]


def test_a_sound_adapter_passes_and_nothing_is_left_behind(inputs, user):
    before = dict(os.environ), dict(registry.ADAPTERS)
    (shown,) = check(pico(), inputs, total_tokens=265)
    assert [shown["session"][n] for n in ("prompts", "model_calls", "tool_calls")] == [1, 2, 1]
    assert (dict(os.environ), registry.ADAPTERS) == before
    assert not list(user.iterdir())


def leak(fact):
    fact.name = fact.texts[0][1][:11] if fact.kind == "model_call" else fact.name
    fact.details = {"provider": "Which tests"}


def refuse(fact):
    raise adapters.UnknownRecord("a new line")


def strict_context(self, payload):
    return HookContext(json.loads(payload)["id"] and "s1")


def foreign(self, payload):
    return HookContext(foreign=True)


CLOCK = count(10**12)
FAULTY = [
    ("reading", "a new line", pico(refuse)),
    ("reading", "filed as unattributed", pico(hook_context=foreign)),
    ("capabilities", "lacks the hook route", pico(reports={"file": ""})),
    (
        "capabilities",
        "has the otlp route",
        pico(reports=dict.fromkeys(("file", "hook", "otlp"), "")),
    ),
    ("capabilities", "has stop", pico(redeliverable_hooks=("stop",))),
    ("capabilities", "tested_against", pico(tested_against="")),
    ("capabilities", "maturity", pico(maturity="ripe")),
    ("capabilities", "lacks thinking", pico(setting("gaps", lambda _: ("thinking",)))),
    ("usage", "not 265", pico(setting("usage", lambda fact: fact.usage and Usage(250, output=15)))),
    ("usage", "is above", pico(setting("usage", lambda _: Usage(output=1, reasoning=2)))),
    ("faults", "CountOutOfRange", pico(setting("usage", lambda _: Usage(300, output=-1)))),
    ("faults", "TimeOutOfRange", pico(setting("started_ms", lambda fact: fact.started_ms * 1000))),
    ("keys", "another key", pico(setting("key", lambda _: os.urandom(8).hex()))),
    ("redelivery", "gained 2", pico(tools=CountingReader)),
    ("reordering", "lost", pico(setting("started_ms", lambda _: next(CLOCK)))),
    ("omit", "Which tests", pico(leak)),
    ("faults", "`hook_context`, at test_checks.py", pico(hook_context=strict_context)),
    ("faults", "`read`, with a wrong", pico(setting("started_ms", str))),
]


@pytest.mark.parametrize(("name", "words", "adapter"), FAULTY, ids=[each[1] for each in FAULTY])
def test_a_fault_is_named(inputs, name, words, adapter):
    with pytest.raises(ContractBroken) as broken:
        check(adapter, inputs, total_tokens=265)
    assert any(each.startswith(name) and words in each for each in broken.value.problems)


def test_running_totals_need_the_true_total_and_private_texts_count(inputs):
    with pytest.raises(ContractBroken) as broken:
        check(pico(), inputs, private=["Shell"])
    assert {each.partition(":")[0] for each in broken.value.problems} == {"usage", "omit"}


def test_state_outside_a_readers_fields_is_found(inputs):
    class Forgetful(Reader, dict=True):
        def read(self, record):
            self.last, last = record.data.decode(), getattr(self, "last", None)
            return [Fact("event", self.last, "s1", "note", 10**12, summary=last)]

    with pytest.raises(ContractBroken, match="reordering"):
        adapter = pico(tools=Forgetful, redeliverable_hooks=())
        check(adapter, [*inputs, Hook("tool", b'{"id": "t2"}')], total_tokens=265)


@pytest.mark.parametrize("name", [*adapters.__all__, *testing.__all__])
def test_each_public_name_is_on_the_page(name):
    assert name in PAGE


def test_what_an_adapter_prints_goes_to_stderr(inputs, capsys):
    adapter = pico(lambda fact: print("reading"), claims_hook=lambda *_: bool(print("claiming")))
    check(adapter, inputs, total_tokens=265)
    Guarded(adapter).claims_hook(b"{}")
    print("answer")
    out, err = capsys.readouterr()
    assert (out, set(err.split())) == ("answer\n", {"reading", "claiming"})
