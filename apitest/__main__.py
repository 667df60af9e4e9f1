"""The entry point. It imports nothing before it can catch Ctrl-C."""

import sys


def main() -> None:
    try:
        from apitest.system.interrupts import quit_on_interrupt

        quit_on_interrupt()
        # Every worker re-imports the entry script, so the command line loads only when it is used.
        from apitest.cli.app import main as run_command_line

        run_command_line()
    except KeyboardInterrupt:
        _give_up("interrupted")
    except ImportError as error:
        _give_up(f"its installation is broken: {error}")


def _give_up(message: str) -> None:
    print(f"apitest: {message}", file=sys.stderr)
    # `Exit.INCOMPLETE`. Python's own status would be 1, which here means findings.
    sys.exit(3)


if __name__ == "__main__":
    main()
