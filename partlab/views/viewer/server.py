"""Serving the viewer: the clouds on offer, and a tab for each connection."""

import os
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from uuid import uuid4

import numpy as np
import viser

from partlab.files import Cloud, read_cloud
from partlab.inference.model import Model
from partlab.inference.records import Options
from partlab.shapes import furniture
from partlab.views.viewer import scene, web
from partlab.views.viewer.tab import Tab
from partlab.views.viewer.workspace import Source, Workspace, unused_name

EXAMPLES = 5
MAX_CLOSED_TABS = 8
TAB_KEY = "partlab-tab"
RESTORED = "Reconnected. Your clouds and results were kept."
FORGOTTEN = "The viewer was restarted or has forgotten this tab, so its earlier uploads and results are gone."


def _example(category: str, number: int, columns: None) -> Cloud:
    # These numbers lie in the generator's test split.
    return Cloud(furniture.generate(category, 3 * number + 2).points.astype(np.float64))


def _sources(model: Model, files: Mapping[str, Path], pose: Options) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for name, path in files.items():
        shown_name = os.fsencode(name).decode(errors="replace")
        sources[unused_name(shown_name, sources)] = Source(partial(read_cloud, path), pose)
    categories = [category for category in model.categories if category in furniture.DESIGNERS]
    for number, category in zip(range(EXAMPLES), cycle(categories)):
        load = partial(_example, category, number)
        sources[f"generated {category} {number + 1}"] = Source(load, replace(pose, up="y", front="+z"))
    return sources


def serve(
    model: Model,
    files: Mapping[str, Path],
    pose: Options,
    host: str,
    port: int,
    allowed_origins: Collection[str] = (),
) -> viser.ViserServer:
    """Start the page. Visitors can open only the named ``files``, generated examples and their own uploads."""
    sources = _sources(model, files, pose)
    tabs: dict[str, Tab] = {}
    # One thread does all the work, so that requests keep their order and the model runs one at a time.
    worker = ThreadPoolExecutor(max_workers=1)
    server = web.start(host, port, allowed_origins)
    server.gui.configure_theme(show_logo=False, show_share_button=False)
    server.gui.main_panel.dock_right()
    scene.set_up(server)

    def open_tab(client: viser.ClientHandle, earlier_id: str | None) -> None:
        if earlier := tabs.get(earlier_id or ""):
            tab = Tab(client, earlier.workspace.copy(), worker)
            tab.resume(earlier, RESTORED)
        else:
            tab = Tab(client, Workspace(model, dict(sources), pose), worker)
            tab.begin(FORGOTTEN if earlier_id else None)
        tab_id = uuid4().hex
        tabs[tab_id] = tab
        client.local_storage.set_item(TAB_KEY, tab_id)
        connected = server.get_clients()
        closed = [key for key, other in tabs.items() if other.client.client_id not in connected]
        if earlier_id in closed:
            closed.remove(earlier_id)
            del tabs[earlier_id]
        for key in closed[:-MAX_CLOSED_TABS]:
            del tabs[key]

    @server.on_client_connect
    def _(client: viser.ClientHandle) -> None:
        worker.submit(open_tab, client, client.local_storage.get_item(TAB_KEY)).result()

    return server
