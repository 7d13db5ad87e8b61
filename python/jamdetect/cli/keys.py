"""`jamdetect keys`: key pairs for a crowd's fusers and sensors."""

from pathlib import Path

import click

from jamdetect.cli.options import PATH
from jamdetect.console import print_line
from jamdetect.units import format_count


@click.command()
@click.argument("directory", type=PATH)
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def keys(directory: Path, names: tuple[str, ...]) -> None:
    """Make keys for a crowd's fuser and sensors.

    Writes NAME.key, which is public, and NAME.key_secret into DIRECTORY. A fuser accepts the
    sensors whose NAME.key is in its directory, and deleting that file revokes one.

    \b
    Example:
      jamdetect keys keys fuser roof gate van
    """
    from jamdetect.crowd.network.keys import make_keys

    make_keys(directory, list(names))
    print_line(f"Made {format_count(len(set(names)), 'key pair')} in {directory}.")
    print_line("Each machine needs its own NAME.key_secret, and the NAME.key of each of its peers.")
