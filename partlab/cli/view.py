"""``partlab view``."""

import sys
import webbrowser
from pathlib import Path

from partlab.cli import batch


def run(verb: str, arguments: list[str]) -> int:
    parser = batch.model_parser(verb, "Try a model in the browser.")
    parser.add_argument("input", metavar="INPUT", nargs="?", type=Path, help="a cloud, a mesh, or a folder of them")
    batch.add_pose_arguments(parser)
    parser.add_argument("--host", default="127.0.0.1", help="the page has no login (default: this machine only)")
    parser.add_argument("--port", type=int, default=8080, help="the first port to try (default: 8080)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    args = parser.parse_intermixed_args(arguments)

    from partlab.errors import PartlabError
    from partlab.files import list_clouds
    from partlab.inference.model import Options, load
    from partlab.views.viewer import serve

    model = load(args.model, args.device)
    files: list[Path] = []
    if args.input:
        files = list_clouds(args.input) if args.input.is_dir() else [args.input]
        if not files or not files[0].exists():
            raise PartlabError(f"{args.input}: no point cloud or mesh here")
    server = serve(
        model, files, Options(up=args.up, front=args.front, dataset_frame=args.dataset_frame), args.host, args.port
    )
    address = f"http://{args.host}:{server.get_port()}"
    print(f"The viewer is at {address}; Ctrl-C stops it.", flush=True)
    if sys.stdout.isatty() and not args.no_browser:
        webbrowser.open(address)
    server.sleep_forever()
    return 0
