# A secondary classifier for the bottles, glasses, cups and bowls that detr.txt finds.
# Labels and preprocessing come from the model's metadata. `make samples` fetches the model.

property:
  gie-unique-id: 3
  onnx-file: ../out/models/resnet18.onnx
  batch-size: 8
  process-mode: 2
  operate-on-gie-id: 1
  operate-on-class-ids: [44, 46, 47, 51]
  decoder: classifier
  classifier-threshold: 0.3
  classifier-type: tableware
