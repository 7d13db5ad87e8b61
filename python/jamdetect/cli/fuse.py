"""`jamdetect fuse`: verdicts from a crowd's reports, in a file or as they arrive."""

from pathlib import Path
from typing import Any

import click

from jamdetect.cli.options import HERTZ, PATH, add_alert_options, force_option, json_option
from jamdetect.cli.options.web import servers_option
from jamdetect.crowd.settings import DEFAULT_ADDRESS, FUSER_NAME, METHODS, FuserSettings

period_option = click.option(
    "--period",
    "period_seconds",
    type=float,
    default=1.0,
    metavar="SECONDS",
    help="The length of a round. Sensors and fusers must agree on it.  [default: 1]",
)
keys_option = click.option(
    "--keys", type=PATH, metavar="DIRECTORY", help="Encrypt and authenticate with these keys."
)


@click.command()
@click.argument("reports", type=click.Path(path_type=Path, allow_dash=True), required=False)
@click.option(
    "--listen",
    metavar="ADDRESS",
    help=f"Where sensors connect. Beyond loopback it needs --keys.  [default: {DEFAULT_ADDRESS}]",
)
@keys_option
@click.option("--name", help=f"The name of this fuser's key.  [default: {FUSER_NAME}]")
@click.option(
    "--simulate",
    metavar="CROWD",
    help="Fuse a simulated crowd: town, restless, regions, colluders or sleepers.",
)
@click.option(
    "--train",
    "train_rounds",
    type=int,
    default=FuserSettings.train_rounds,
    show_default=True,
    metavar="ROUNDS",
    help="The number of initial rounds in which the band is known to be clear.",
)
@click.option(
    "--method", type=click.Choice(list(METHODS)), default=FuserSettings.method, show_default=True
)
@click.option(
    "--min-sensors",
    type=int,
    default=FuserSettings.min_sensors,
    show_default=True,
    metavar="N",
    help="With fewer, a round is unknown.",
)
@period_option
@click.option(
    "--frequency", "frequency_hz", type=HERTZ, help="Drop reports from bands that exclude it."
)
@click.option("--state", type=PATH, metavar="FILE", help="Save floors and trust here, and resume.")
@click.option("--rounds", "max_rounds", type=click.IntRange(1), metavar="N", help="Stop after N.")
@json_option
@click.option("--events", is_flag=True, help="With --json: events instead of each round's verdict.")
@click.option("--log", type=PATH, metavar="FILE", help="Append the events to this file.")
@click.option("--report", type=PATH, metavar="PAGE.html", help="Draw a map and a timeline.")
@force_option
@add_alert_options
@servers_option
def fuse(train_rounds: int, method: str, min_sensors: int, **options: Any) -> None:
    """Fuse the reports of a crowd of sensors, some of which may be malicious.

    Prints whether the band is jammed, where the jammer is, and which sensors it distrusts. REPORTS
    is JSON lines or CSV, or - for standard input. Without it, listens for `jamdetect sensor`.

    \b
    Examples:
      jamdetect fuse --simulate town --report town.html
      jamdetect fuse reports.jsonl --json
      jamdetect fuse --listen 0.0.0.0:5599 --keys keys --state fuser.state
    """
    from jamdetect.cli.fusing import FuseJob

    FuseJob(FuserSettings(method, train_rounds, min_sensors), **options).run()
