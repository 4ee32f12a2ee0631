import sys


def main() -> None:
    words = sys.argv[1:]
    if words[:1] == ["hook"] and "--help" not in words:
        run_hook(next((word for word in words[1:] if not word.startswith("-")), ""))
    else:
        from provevi.cli.main import run

        run()


def run_hook(agent: str) -> None:
    """Kept away from the argument parser, whose exit status 2 would block the agent."""
    try:
        from provevi.capture import hook_client
        from provevi.home import Home

        hook_client.deliver(str(Home.find().path), agent)
    finally:
        sys.exit(0)


if __name__ == "__main__":
    main()
