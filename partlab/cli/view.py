"""``partlab view``."""

import sys
import webbrowser
from pathlib import Path

from partlab.cli import batch
from partlab.errors import PartlabError


def _named_files(given: Path) -> dict[str, Path]:
    from partlab.files import list_clouds

    if given.is_file():
        return {given.name: given}
    paths = list_clouds(given, recursive=True) if given.is_dir() else []
    if not paths:
        raise PartlabError(f"{given}: no point cloud or mesh here")
    return {path.relative_to(given).as_posix(): path for path in paths}


def _is_input(argument: str) -> bool:
    """Whether a lone argument names clouds, and not a model or the folder of a run."""
    from partlab.files import READABLE
    from partlab.inference.model_file import find

    path = Path(argument).expanduser()
    if path.is_dir():
        return find(argument) is None and not (path / "config.yaml").exists()
    return path.suffix.lower() in READABLE


def run(verb: str, arguments: list[str]) -> int:
    parser = batch.model_parser(verb, "Try a model in the browser.", optional=True)
    parser.add_argument("input", metavar="INPUT", nargs="?", type=Path, help="a cloud, a mesh, or a folder of them")
    batch.add_pose_arguments(parser)
    parser.add_argument("--host", default="127.0.0.1", help="the page has no login (default: this machine only)")
    parser.add_argument("--port", type=int, default=8080, help="the first port to try (default: 8080)")
    parser.add_argument(
        "--allow-origin", metavar="URL", action="append", default=[], help="a proxy's address, as in https://host:8443"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    args = batch.parse(parser, arguments)

    from partlab.inference.records import Options
    from partlab.shapes.frames import axis_vector, orientation
    from partlab.views.viewer import serve
    from partlab.weights import SHIPPED_NAME

    if args.model and not args.input and _is_input(args.model):
        args.model, args.input = None, Path(args.model)
    args.model = args.model or SHIPPED_NAME
    for option, axis in (("--up", args.up), ("--front", args.front)):
        if axis.lower() != "auto":
            axis_vector(axis, option)
    if "auto" not in (args.up.lower(), args.front.lower()):
        orientation(args.up, args.front)
    files = _named_files(args.input) if args.input else {}
    model = batch.load_model(args)
    pose = Options(up=args.up, front=args.front, dataset_frame=args.dataset_frame)
    # What no cloud could satisfy is refused here, where the remedy's flags can be given.
    model.prepare([], pose)
    server = serve(model, files, pose, args.host, args.port, [origin.rstrip("/") for origin in args.allow_origin])
    address = f"http://{args.host}:{server.get_port()}"
    print(f"The viewer is at {address}; Ctrl-C stops it.", flush=True)
    if sys.stdout.isatty() and not args.no_browser:
        webbrowser.open(address)
    server.sleep_forever()
    return 0
