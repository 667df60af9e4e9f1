import sys

from apitest.errors import Exit


def main() -> None:
    try:
        # Every worker re-imports the entry script, so the command line loads only when it is used.
        from apitest.cli.app import main as run_command_line
    except ImportError as error:
        # Python's own status would be 1, which here means findings.
        print(f"apitest: its installation is broken: {error}", file=sys.stderr)
        sys.exit(int(Exit.INCOMPLETE))
    run_command_line()


if __name__ == "__main__":
    main()
