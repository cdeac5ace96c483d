property:
  decoder: yolov8-pose
  keypoint-shape: [17, 3]
  input-std: 1;2;3
  output-blob-names:
    - "a"
class-attrs-all: &all {nms-iou-threshold: 0.5}
class-attrs-0: *all
