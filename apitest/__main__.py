def main() -> None:
    # Every worker re-imports the entry script, so the command line loads only when it is used.
    from apitest.cli.app import main as run_command_line

    run_command_line()


if __name__ == "__main__":
    main()
