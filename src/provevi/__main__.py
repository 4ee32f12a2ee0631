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
    from provevi.cli.main import run

    try:
        run()
    finally:
        gc.freeze()


def run_hook(words: list[str]) -> None:
    """Kept away from the argument parser, whose exit status 2 would block the agent."""
    try:
        from provevi.capture import hook_command

        hook_command.run(words)
    finally:
        sys.exit(0)


if __name__ == "__main__":
    main()
