"""``partlab report``."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

REPORT_FILES = ("report.html", "tables.md", "tables.tex", "tables.csv", "gallery.pdf")


def _keys(text: str) -> list[str]:
    return list(dict.fromkeys(key.strip() for key in text.split(",")))


def add_output_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="where the report goes")
    parser.add_argument("--columns", metavar="KEYS", type=_keys, help="only these scores, as in part_cd_l2,tmd")
    parser.add_argument("--overwrite", action="store_true", help="also replace files that partlab did not write")


def _paths(args: Namespace) -> list[Path]:
    return [args.output.expanduser() / name for name in REPORT_FILES]


def check_output(args: Namespace) -> None:
    from partlab.files.ownership import check_replaceable

    check_replaceable(_paths(args), args.overwrite)


def write_report(runs: Sequence[str | Path], args: Namespace) -> None:
    from partlab.files.atomic import write_text
    from partlab.files.ownership import Ledgers, replacing
    from partlab.runs.results import Results
    from partlab.views import report_page, table_formats
    from partlab.views.gallery import draw_gallery, write_galleries
    from partlab.views.tables import build_tables

    tables = []
    for table in build_tables([Results.read(run) for run in runs], args.columns):
        if table.columns:
            tables.append(table)
        else:
            print(f"partlab: warning: {table.title!r} has none of the --columns, and is left out", file=sys.stderr)
    galleries = [draw_gallery(table) for table in tables]
    drawn = [gallery for gallery in galleries if gallery]
    markdown = table_formats.markdown(tables)
    page_path, markdown_path, latex_path, scores_path, gallery_path = paths = _paths(args)
    with replacing([path for path in paths if drawn or path != gallery_path], args.overwrite):
        write_text(page_path, report_page.page(tables, galleries))
        write_text(markdown_path, markdown)
        write_text(latex_path, table_formats.latex(tables))
        table_formats.write_scores(tables, scores_path)
        if drawn:
            write_galleries(drawn, gallery_path)
        elif Ledgers().owns(gallery_path):
            # An earlier report's figure would pass for this one's.
            gallery_path.unlink()
    print(f"{markdown}\nThe report is {page_path}; the tables{' and gallery.pdf' if drawn else ''} lie beside it.")


def run(verb: str, arguments: list[str]) -> int:
    parser = ArgumentParser("partlab report", description="Turn tested runs into tables and one HTML page.")
    parser.add_argument("runs", metavar="RUN", nargs="+", help="a run's folder, or one of its results files")
    add_output_arguments(parser)
    args = parser.parse_intermixed_args(arguments)
    write_report(args.runs, args)
    return 0
