"""Follow docs/guide.md on the example scan, put in a room and a camera's frame, and draw its pictures.

Run it as guide_pictures.py docs/images. It needs `blender` and a display, such as that of `xvfb-run`.
"""

import json
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial.transform import Rotation

import partlab
from partlab.cli import main
from partlab.files import Cloud, write_cloud
from partlab.shapes.frames import axis_name, orientation
from partlab.views.pictures import Panel, completion_panel, draw_sheet

OAK = (176, 124, 70)
LINOLEUM = (150, 165, 175)
IN_BLENDER = """
import bpy
from mathutils import Vector

def show():
    for name in ("Cube", "Light", "Camera"):
        bpy.data.objects.remove(bpy.data.objects[name])
    bpy.ops.wm.obj_import(filepath="whole.obj", forward_axis="Y", up_axis="Z")
    chair = bpy.data.objects["chair"]
    chair.rotation_euler = Vector({up}).rotation_difference((0, 0, 1)).to_euler()
    bpy.context.view_layer.update()
    corners = [chair.matrix_world @ vertex.co for vertex in chair.data.vertices]
    chair.location = -sum(corners, Vector()) / len(corners)
    chair.location.z = -min(corner.z for corner in corners)
    view = next(area for area in bpy.data.screens["Layout"].areas if area.type == "VIEW_3D").spaces[0]
    view.shading.color_type = "VERTEX"
    view.region_3d.view_location = (0, 0, 0.45)
    view.region_3d.view_distance = 2.4
    bpy.app.timers.register(save, first_interval=3)

def save():
    bpy.ops.screen.screenshot(filepath={picture!r})
    bpy.ops.wm.quit_blender()

bpy.context.preferences.view.show_splash = False
bpy.app.timers.register(show, first_interval=1)
"""


def depth_frame() -> Cloud:
    chair = partlab.read_points(Path(__file__).parents[1] / "examples/scan.ply")
    floor = np.random.default_rng(0).uniform([-0.6, -0.002, -0.6], [0.6, 0.002, 0.6], (3000, 3))
    to_camera = Rotation.from_euler("yx", [-52, 206], degrees=True).as_matrix()
    points = (np.concatenate([chair, floor]) - [0, 0.45, 0]) @ to_camera.T + [0, 0, 2]
    return Cloud(points, np.repeat(np.uint8([OAK, LINOLEUM]), [len(chair), len(floor)], 0))


if __name__ == "__main__":
    images = Path(sys.argv[1]).resolve()
    scan = depth_frame()
    with TemporaryDirectory() as folder, chdir(folder):
        write_cloud("scan.ply", scan)
        assert main(["complete", "furniture", "scan.ply", "-o", "whole.ply", "--mesh", "--summary", "whole.json"]) == 0
        pose = json.loads(Path("whole.json").read_text())["files"][0]["pose"]
        whole = partlab.read_cloud("whole.ply")
        level = whole.points @ orientation(axis_name(pose["up"]), axis_name(pose["front"])).T
        new = whole.generated
        panels = [
            Panel(scan.points, scan.colours, "scan.ply, as a y-up viewer shows it"),
            completion_panel(level[~new], level[new], whole.labels[new], "whole.ply, stood upright"),
        ]
        draw_sheet(panels, images / "guide_scan.png", azimuth=50, elevation=15, inches=3.2)
        script = IN_BLENDER.format(up=pose["up"], picture=str(images / "guide_blender.png"))
        window = ("--window-geometry", "0", "0", "1100", "640")
        subprocess.run(["blender", "--factory-startup", *window, "--python-expr", script], check=True, timeout=200)
