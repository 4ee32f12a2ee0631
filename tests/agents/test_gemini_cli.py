"""Gemini CLI's routes, alone and together, and its settings."""

import json
from itertools import permutations

import pytest

from provevi.agents.registry import ADAPTERS
from provevi.api import importing
from provevi.model import commented_json
from tests import feed
from tests.gemini_chats import MODEL, SESSION, Chat, stream, tokens, use

CHILD = "99999999-2222-4333-8444-666666666666"
SUMMARY = "<state_snapshot>So far.</state_snapshot>"
CALL, SHELL = f"  model_call {MODEL}", "  tool_call run_shell_command"


def outline(store):
    return feed.outline(store, SESSION)


def counts(store):
    found = feed.totals(store)
    return found.prompts, found.model_calls, found.tool_calls, found.tokens.total


def send(store, folder, route, *chats):
    for chat in chats:
        if route == "file":
            feed.files(store, folder, chat)
        elif route == "otlp":
            feed.otlp(store, chat.telemetry())
        else:
            for _, payload, at_ms in chat.hooks:
                feed.hook(store, payload, at_ms, agent="gemini-cli")
    counts(store)  # So that the index takes each route in a batch of its own.


class TestFiles:
    def test_a_message_counts_once_in_classes_that_do_not_overlap(self, store, tmp_path):
        feed.files(store, tmp_path, Chat().prompt("List it.").reply("", use("t1")).reply())
        used = feed.totals(store).tokens
        assert (used.input_uncached, used.cache_read, used.output) == (80, 120, 30)
        assert outline(store) == ["turn prompt", CALL, SHELL, CALL]
        assert store.show(SESSION).session.project == "/code/app"

    @pytest.mark.parametrize("as_list", [False, True])
    def test_what_a_compression_copies_or_removes_counts_once(self, store, tmp_path, as_list):
        chat = Chat().prompt("One.").reply()
        removed, start = [line["id"] for line in chat.lines[1:]], len(chat.lines)
        chat.add("user", [{"text": SUMMARY}])
        chat.add("gemini", [{"text": "Got it. Thanks for the additional context!"}], 0)
        chat.add("user", [{"text": "One."}], 0)
        if as_list:
            chat.lines[start:] = [{"$set": {"messages": chat.lines[start:]}}]
        chat.lines += [{"$patch": {"removeIds": removed}}, {"$rewindTo": removed[0]}]
        feed.files(store, tmp_path, chat.prompt("Two.").reply())
        events = ["  event compaction", "  event rewind"]
        assert outline(store) == ["turn prompt", CALL, *events, "turn prompt", CALL]

    @pytest.mark.parametrize("text", [SUMMARY, f"Why does {SUMMARY} not parse?"])
    def test_a_typed_snapshot_is_a_prompt(self, store, tmp_path, text):
        chat = Chat().prompt("One.").reply().prompt(text).reply()
        chat.lines.append({"$set": {"messages": chat.lines[1:]}})
        for route in ("hook", "otlp", "file"):
            send(store, tmp_path, route, chat)
        assert counts(store)[0] == 2
        assert "  event compaction" not in outline(store)

    def test_a_bad_value_in_a_document_costs_only_its_message(self, store, tmp_path):
        chat = Chat().prompt("One.").reply().prompt("Two.").reply()
        chat.lines[0]["summary"], chat.lines[2]["tokens"] = 7, {"input": "many"}
        importing.import_files(store, [chat.write_document(tmp_path)])
        assert counts(store) == (2, 1, 0, 115)
        assert any("unreadable_message" in line for line in outline(store))

    @pytest.mark.parametrize("order", [1, -1])
    def test_an_imported_history_stays_with_its_original(self, store, tmp_path, order):
        original, copy = Chat().prompt("Go.").reply("", use("t1")).reply(), Chat("0" + CHILD[1:])
        copy.now = original.now
        copy.add("info", "Imported session from saved.jsonl")["id"] = "import-1"
        copy.lines += {line["id"]: line for line in original.lines[1:]}.values()
        copy.prompt("Go.").reply()
        for chat in [original, copy][::order]:
            send(store, tmp_path, "file", chat)
        for route in ("hook", "otlp"):
            send(store, tmp_path, route, copy)
        found = {
            each.id: (each.prompts, each.tool_calls, each.tokens.total)
            for each in store.sessions().sessions
        }
        assert found == {SESSION: (1, 1, 230), copy.id: (1, 0, 125)}

    def test_a_document_that_grows_and_is_then_copied_to_lines(self, store, tmp_path):
        chat = Chat().prompt("One.").reply("", use("t1"))
        importing.import_files(store, [chat.write_document(tmp_path)])
        importing.import_files(store, [chat.reply().write_document(tmp_path)])
        assert counts(store) == (1, 2, 1, 230)
        feed.files(store, tmp_path, chat.prompt("Two.").reply())
        assert counts(store) == (2, 3, 1, 345)

    @pytest.mark.parametrize(
        ("status", "output", "expected"),
        [
            ("success", "Output: no\nExit Code: 2\nProcess Group PGID: 7", "error"),
            ("success", "Output: a log says\nExit Code: 2\nand goes on", "ok"),
            ("error", "Tool execution denied by policy.", "denied"),
            ("error", "No such file.", "error"),
            ("cancelled", "[Operation Cancelled] Reason: User denied execution.", "denied"),
            ("cancelled", "[Operation Cancelled] Reason: User cancelled it.", "interrupted"),
            ("scheduled", "", "unfinished"),
        ],
    )
    def test_a_tools_outcome(self, store, tmp_path, status, output, expected):
        feed.files(store, tmp_path, Chat().prompt("Go.").reply("", use("t1", output, status)))
        assert store.show(SESSION).activities[-1].status == expected

    def test_two_sessions_may_share_a_call_id(self, store, tmp_path):
        chats = (Chat(id).prompt("Go.").reply("", use("t1")) for id in (SESSION, CHILD))
        feed.files(store, tmp_path, *chats)
        assert counts(store) == (2, 2, 2, 230)

    def test_the_preamble_is_no_prompt_and_may_name_the_project(self, store, tmp_path):
        chat = Chat(project=None)
        text = "<session_context>\n- **Workspace Directories:**\n  - /code/other\n- **More:**"
        chat.add("user", [{"text": text}])
        store.home.create()
        store.home.config.write_text("[privacy]\nexclude = ['/code/app']")
        feed.files(store, tmp_path, chat.prompt("Go.").reply())
        assert (counts(store)[0], store.show(SESSION).session.project) == (1, "/code/other")

    @pytest.mark.parametrize("project", ["/code/app/src", None])
    def test_an_excluded_or_unknown_folder_stays_out(self, store, tmp_path, project):
        store.home.create()
        store.home.config.write_text("[privacy]\nexclude = ['/code/app']")
        chat = Chat(project=project).prompt("Go.").reply()
        paths = [chat.write(tmp_path), chat.write_document(tmp_path)]
        assert importing.import_files(store, paths).excluded == 2
        assert feed.records(store) == []


class TestRoutes:
    @pytest.mark.parametrize("order", [*permutations(["file", "hook", "otlp"])], ids="-".join)
    def test_they_join_in_any_order(self, store, tmp_path, order):
        main = Chat().prompt("Again.").reply().prompt("Again.")  # With the same token counts too.
        child = Chat(CHILD, main).prompt("Look.").reply("", use("t2", name="complete_task"))
        child.hooks = []
        args = {"agent_name": "generalist"}
        main.reply("", use("t1", name="invoke_agent", args=args, agentId=CHILD)).reply()
        for route in order:
            send(store, tmp_path, route, main, child)
            assert counts(store)[0] == 2
        assert outline(store) == [
            *("turn prompt", CALL, CALL, "turn prompt", CALL, CALL, "  tool_call invoke_agent"),
            *("    subagent generalist", f"    {CALL}", f"    {CALL}"),
            *("      tool_call complete_task", CALL),
        ]
        assert counts(store) == (2, 7, 2, 4 * 115 + 3 * 10)

    def test_a_failed_attempt_is_not_counted(self, store, tmp_path):
        chat = Chat().prompt("Go.")
        chat.log("api_error", model=MODEL, status_code=429, error="Slow down.")
        for route in ("file", "otlp"):
            send(store, tmp_path, route, chat.reply() if route == "file" else chat)
        assert outline(store) == ["turn prompt", CALL, f"{CALL} [error]", CALL]

    def test_hooks_alone_and_the_ends_that_repeat(self, store, tmp_path):
        chat = Chat().prompt("Go.").reply("", use("t1"), use("t2")).reply()
        for _ in range(3):
            chat.hook("SessionEnd", reason="exit")
        send(store, tmp_path, "hook", chat)
        assert outline(store) == ["turn prompt", SHELL, SHELL, "event session_end"]

    def test_the_stream_alone_has_the_total_and_no_half_of_a_secret(self, cli, store):
        key = "ghp_" + "Ab1x" * 9
        lines = stream("Go.", use("t1"), f"It is {key[:20]}", key[20:])
        assert cli("record", "gemini-cli", stdin=lines).stdout == lines.decode()
        used = feed.totals(store).tokens
        assert (used.input_uncached, used.cache_read, used.output) == (87, 120, 33)
        assert outline(store)[:2] == ["turn prompt", SHELL]
        assert key[20:].encode() not in feed.everything_stored(store.home)

    def test_the_stream_finds_the_file_and_gives_way(self, cli, store, user):
        Chat().prompt("Go.").reply("", use("t1"), used=tokens(90)).reply().write(
            user / ".gemini/tmp"
        )
        cli("record", "gemini-cli", stdin=stream("Go.", use("t1"), "Done."))
        assert counts(store) == (1, 2, 1, 220)


class TestSettings:
    @pytest.fixture
    def path(self, user):
        (user / ".gemini").mkdir()
        return user / ".gemini/settings.json"

    def set_up(self, cli, path, text, *options):
        path.write_text(text)
        cli("setup", "--agent", "gemini-cli", "--yes", *options)
        return commented_json.load(path)

    def test_comments_and_the_users_own_values_survive(self, cli, path):
        text = '{\n  // Mine.\n  "telemetry": {"logPrompts": true}, /* "a" */ "url": "a://b"\n}\n'
        found = self.set_up(cli, path, text, "--keep-history", "90")
        assert (found["telemetry"]["enabled"], found["telemetry"]["logPrompts"]) == (True, True)
        assert found["general"]["sessionRetention"]["maxAge"] == "90d"
        once = path.read_text()
        cli("setup", "--agent", "gemini-cli", "--yes")
        assert path.read_text() == once
        cli("uninstall", "--yes")
        assert path.read_text() == text

    @pytest.mark.parametrize("own", [{"enabled": False}, {"otlpEndpoint": "http://mine"}, None])
    def test_the_users_telemetry_is_left_alone(self, cli, path, monkeypatch, own):
        if not own:  # It would win, and get what `setup` turned on.
            monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:9")
        found = self.set_up(cli, path, json.dumps({"telemetry": own} if own else {}))
        assert (found.get("telemetry"), len(found["hooks"])) == (own, 7)

    def test_a_run_leaves_the_users_endpoint_in_force(self, cli, path):
        path.write_text('{"telemetry": {"enabled": true, "otlpEndpoint": "http://127.0.0.1:9"}}')
        done = cli("run", "--", "printenv", "GEMINI_TELEMETRY_OTLP_ENDPOINT")
        assert done.stdout == "http://127.0.0.1:9\n"

    @pytest.mark.parametrize(
        ("text", "problem"),
        [
            ('{"hooksConfig": {"enabled": false}} // Off.', "hooksConfig.enabled"),
            ('{"hooksConfig": {"disabled": ["provevi"]}}', "hooksConfig.disabled"),
            ("{,}", "can't load"),
        ],
    )
    def test_what_silences_hooks_is_named(self, path, tmp_path, text, problem):
        path.write_text(text)
        (found,) = ADAPTERS["gemini-cli"].obstacles(tmp_path)
        assert problem in found.problem
