"""Reading and writing point clouds and meshes."""

from partlab.files.cloud import Cloud
from partlab.files.reading import READABLE, list_clouds, read_cloud, read_points
from partlab.files.writing import WRITABLE, write_cloud

__all__ = ["READABLE", "WRITABLE", "Cloud", "list_clouds", "read_cloud", "read_points", "write_cloud"]
