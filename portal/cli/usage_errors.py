"""Words for a command's mistaken arguments."""

import click


def describe(error: click.ClickException) -> str:
    """Click's own messages are plain, except that they call a number an "integer range"."""
    param = error.param if type(error) is click.BadParameter else None
    if param is None:
        return " ".join(error.format_message().split())
    if isinstance(param.type, click.IntRange):
        advice = f"Give a whole number from {param.type.min:,} to {param.type.max:,}."
    elif param.type in (click.INT, click.FLOAT):
        advice = "Give a whole number." if param.type is click.INT else "Give a number."
    else:
        advice = " ".join(error.message.split())
    name = (
        max(param.opts, key=len) if isinstance(param, click.Option) else param.human_readable_name
    )
    return f"{name}: {advice}"
