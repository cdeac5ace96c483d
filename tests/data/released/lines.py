import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

Gst.init(None)
pipeline = Gst.parse_launch(
    "videotestsrc ! video/x-raw,width=96,height=96 ! rsinfer model=yolo11n.onnx ! appsink name=sink"
)
pipeline.set_state(Gst.State.PLAYING)
buffer = pipeline.get_by_name("sink").emit("pull-sample").get_buffer()

# The manual's lines.
meta = buffer.get_custom_meta("RsInferMeta")
for found in meta.get_structure()["objects"] if meta else []:
    print(found.get_string("label"), found["left"], found["top"])

pipeline.set_state(Gst.State.NULL)
