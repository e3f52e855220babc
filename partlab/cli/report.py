"""``partlab report``."""

import argparse
from collections.abc import Sequence
from pathlib import Path


def write_report(runs: Sequence[str | Path], folder: Path) -> None:
    from partlab.runs.results import Results
    from partlab.views import report_page, table_formats
    from partlab.views.tables import build_tables

    tables = build_tables([Results.read(run) for run in runs])
    report_page.write_page(tables, folder / "report.html")
    table_formats.write_tables(tables, folder)
    print(f"{table_formats.markdown(tables)}\nThe report is {folder / 'report.html'}; the tables lie beside it.")


def run(verb: str, arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("partlab report", description="Turn tested runs into tables and one HTML page.")
    parser.add_argument("runs", metavar="RUN", nargs="+", help="a run's folder, or one of its results files")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    args = parser.parse_intermixed_args(arguments)
    write_report(args.runs, args.output.expanduser())
    return 0
