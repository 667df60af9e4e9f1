"""`apitest engine`: PaddleAPITest's command line."""

import typer


def engine(context: typer.Context) -> None:
    """Run cases with PaddleAPITest's flags, and write its result files."""
    from apitest.compat.flags import parse_flags, sources_of
    from apitest.compat.start_up import start_up

    flags = parse_flags(context.args)
    sources = sources_of(flags)
    chosen = start_up(flags, sources)
    from apitest.compat.runner import run_with_logs

    raise typer.Exit(run_with_logs(flags, chosen, sources))


# The flags go to argparse as they are.
engine.context_settings = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}  # type: ignore[attr-defined]
