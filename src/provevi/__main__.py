import atexit
import gc
import os
import sys


def main() -> None:
    words = sys.argv[1:]
    if words[:1] == ["hook"] and "--help" not in words:
        run_hook(words[1:])
    elif instruction := os.environ.get("_PROVEVI_COMPLETE"):
        from provevi.cli import completion

        sys.exit(completion.answer(instruction))
    else:
        run_command()


def run_command() -> None:
    # A short command ends with some 40,000 objects. Collecting them would be a tenth of its time.
    gc.set_threshold(100_000)
    statuses: list[object] = []
    atexit.register(leave, statuses)  # As the first, it runs last, and after all threads.
    import_msgspec_alone()
    from provevi.cli.main import run

    try:
        run()
    except SystemExit as end:
        statuses.append(end.code or 0)
        raise


def leave(statuses: list[object]) -> None:
    """Skip taking the objects apart, unless the interpreter has a fault to report."""
    if statuses and isinstance(statuses[0], int):
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except Exception:
            return
        os._exit(statuses[0])


def import_msgspec_alone() -> None:
    """It would load `typing_extensions` for what `typing` has too, at 3% of a command's time."""
    if sys.modules.setdefault("typing_extensions", None) is None:  # type: ignore[arg-type]
        import msgspec  # noqa: F401

        del sys.modules["typing_extensions"]


def run_hook(words: list[str]) -> None:
    """Kept away from the argument parser, whose exit status 2 would block the agent."""
    try:
        from provevi.capture import hook_command

        hook_command.run(words)
    finally:
        sys.exit(0)


if __name__ == "__main__":
    main()
