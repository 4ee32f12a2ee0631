import hashlib
import json
import random

import pytest

from provevi.api import importing
from provevi.api.erasing import secret
from provevi.api.verifying import verifying
from provevi.capture.gate import Gate
from provevi.errors import NotFound, ProveviError, WrongCall
from provevi.privacy.erased import ErasedSecrets
from provevi.privacy.redactor import Redactor
from tests import feed
from tests.codex_scene import Scene
from tests.transcripts import MODEL, Transcript, hook, usage

SECRET = "Swordfish7Tango"
TOKEN = "ghp_" + "aB3dE5" * 6


@pytest.fixture
def erase(store, tmp_path):
    def run(text, reason="it leaked", encoding="utf-8"):
        (tmp_path / "secret.txt").write_text(text, encoding, newline="")
        return secret.in_file(store, tmp_path / "secret.txt", reason).carry_out()

    return run


def fingerprint(store, text):
    return Redactor(store.home.key("fingerprint")).fingerprint(text.encode()).decode()


def prompts(store):
    found = store.show("s1", content=True).activities
    return [each.content["prompt"] for each in found if each.kind == "turn"]


def test_a_secret_goes_from_every_route_and_all_else_stays(store, tmp_path, erase, stored, reports):
    transcript = Transcript().turn(f"Log in with {SECRET} now.", output=f"{SECRET}\n").turn()
    feed.files(store, tmp_path, transcript)
    feed.hook(store, hook("Notification", message=SECRET), feed.now_ms())
    scene = Scene()
    scene.main.begin().prompt(f"Use {SECRET}").respond(SECRET).cell(output=SECRET).end()
    scene.feed(store, tmp_path)
    before = reports()
    assert feed.search(store, SECRET).hits

    report = erase(SECRET + "\n", reason=f"{SECRET} leaked")
    assert report.erased == report.replaced == report.entries > 6
    assert len(report.sessions) == 2
    assert str(transcript.write(tmp_path)) in report.copies
    assert SECRET not in repr(report)
    assert SECRET.lower().encode() not in stored()
    assert prompts(store)[0] == f"Log in with [REDACTED:erased:{fingerprint(store, SECRET)}] now."
    assert reports() == before
    result = verifying.verify(store)
    assert (result.ok, result.replaced) == (True, report.erased)
    assert erase(SECRET).erased == 0


def test_nothing_brings_it_back(store, tmp_path, erase, stored):
    store.home.config.write_text("[privacy]\nredact = false\n")
    transcript, gate = Transcript().turn(SECRET), Gate(store.home)
    feed.files(store, tmp_path, transcript)
    erase(SECRET)
    assert feed.files(store, tmp_path / "moved", transcript).entries == 0
    assert feed.files(store, tmp_path, transcript.turn(SECRET), transcript.fork("s2")).entries
    feed.hook(store, hook("Notification", message=SECRET), feed.now_ms())
    importing.reindex(store)
    assert SECRET.lower().encode() not in stored()
    assert SECRET not in gate.current().clean_name(SECRET)


@pytest.mark.parametrize("seed", range(30))
def test_it_is_found_under_any_escapes_and_json_stays_json(home, seed):
    rng, erased = random.Random(seed), ErasedSecrets(home)
    text = "".join(rng.choices('nrtb"\\/é😀<&x7 ', k=rng.randint(5, 30))) + "Zq"
    erased.add(text.encode())
    value, depth = f'a\\ {text}\n{text}"', rng.randint(1, 4)
    for _ in range(depth):
        value = json.dumps({"v": value}, ensure_ascii=rng.random() < 0.5)
    data = value.encode()
    value = Redactor(b"key").replace(data, erased.find(data))
    for _ in range(depth):
        value = json.loads(value)["v"]
    assert "Zq" not in value
    assert value.count("[REDACTED:erased:") == 2
    assert value.endswith('"')


@pytest.mark.parametrize("ends", ["\n", "\r\n"])
def test_each_line_of_a_file_is_a_secret(store, tmp_path, erase, stored, ends):
    feed.files(store, tmp_path, Transcript().turn(output="1\tQuartzLine111\n2\tQuartzLine222"))
    report = erase(ends.join(["QuartzLine111", "", " QuartzLine222 ", "="]), encoding="utf-8-sig")
    assert [(match.line, match.entries) for match in report.matches] == [(1, 1), (3, 1)]
    assert b"quartzline" not in stored()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("", "utf-8"), ("abc", "utf-8"), (SECRET, "utf-16"), (SECRET, "utf-16-le")],
)
def test_a_file_that_cant_be_used_is_refused(erase, text, encoding):
    with pytest.raises(WrongCall, match="UTF-8"):
        erase(text, encoding=encoding)


@pytest.mark.parametrize("text", ["assistant", "output_tokens", "transcript", MODEL])
def test_a_text_that_readers_depend_on_is_refused(store, tmp_path, erase, text):
    feed.files(store, tmp_path, Transcript().turn())
    with pytest.raises(ProveviError, match="structure of entry"):
        erase(text)
    assert not store.home.erased.exists()


@pytest.mark.parametrize("has_file", [True, False])
def test_a_fingerprint_finds_the_copies_that_no_rule_did(store, tmp_path, stored, has_file):
    transcript = Transcript().turn(f"It was ({SECRET}).", output=f"DB_PASSWORD={SECRET}")
    feed.files(store, tmp_path, transcript)
    if not has_file:
        transcript.write(tmp_path).unlink()
    placeholder = f"[REDACTED:secret:{fingerprint(store, SECRET)}]"
    assert placeholder.lower().encode() in stored()
    assert secret.by_fingerprint(store, placeholder, "it leaked").carry_out().erased == 1
    assert SECRET.lower().encode() not in stored()


def test_a_wrong_fingerprint_is_refused_and_never_repeated(store):
    with pytest.raises(NotFound):
        secret.by_fingerprint(store, "0123456789ab", "why")
    with pytest.raises(WrongCall) as refusal:
        secret.by_fingerprint(store, TOKEN, "why")
    assert TOKEN not in str(refusal.value)


@pytest.mark.parametrize("text", [SECRET, TOKEN])
def test_the_agents_own_hashes_of_it_go_too(store, tmp_path, erase, stored, text):
    def named(role, said):
        message = {"role": role, "content": [{"type": "text", "text": said}]}
        compact = json.dumps(message, sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(compact.encode()).hexdigest()

    first, reply = named("user", "Hello."), named("assistant", "Yes?")
    joined, blob = named("user", text), named("system", text)
    transcript = Transcript()
    transcript.prompt("Hello.")
    transcript.add("api-request", id="r1", tail=[first], requestDigest="1a" * 32)
    transcript.reply("Yes?")
    transcript.prompt(text)
    transcript.add("api-request-blob", hash=blob, message={"role": "system", "content": text})
    transcript.add("api-request", id="r2", tail=[reply, joined, blob], requestDigest="2b" * 32)
    transcript.add(
        "api-request", id="r3", agentId="a" * 17, tail=[first, joined], requestDigest="3c" * 32
    )
    feed.files(store, tmp_path, transcript)
    erase(text)
    left = stored().decode("latin-1")
    assert [each in left for each in (first, reply, "1a" * 32)] == [True] * 3
    assert [each in left for each in (joined, blob, "2b" * 32, "3c" * 32)] == [False] * 4
    bodies = [entry.body for entry in store.ledger.entries_from(0) if entry.body]
    *_, kept, second, third = (json.loads(body.partition(b"\n")[2]) for body in bodies)
    assert third["agentId"] == "a" * 17
    assert second["tail"] == [reply, third["tail"][1], kept["hash"]]
    assert erase(text).erased == 0


@pytest.mark.parametrize("text", ["482913", "assistant"])
def test_it_doesnt_break_a_later_record_that_has_it_by_chance(store, tmp_path, erase, text):
    erase(text)
    transcript = Transcript()
    transcript.prompt("Hello.")
    transcript.reply(f"It is {text} again.", used=usage(read=482913))
    feed.files(store, tmp_path, transcript)
    assert feed.totals(store).tokens.cache_read == 482913
    assert b"It is [REDACTED:erased:" in feed.records(store)[-1].data


def test_it_goes_from_an_earlier_reason_and_from_a_cleaned_copy(store, tmp_path, erase, stored):
    feed.files(store, tmp_path, Transcript().turn(f"{SECRET} and Halibut9Waltz"))
    erase(SECRET, reason="it stood beside Halibut9Waltz")
    assert erase("Halibut9Waltz").erased == 2
    assert b"halibut" not in stored()
    assert prompts(store)[0].count("[REDACTED:erased:") == 2
    assert verifying.verify(store).ok
