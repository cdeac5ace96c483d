# The demo's detector, as short as it gets: decoder, labels, preprocessing and threshold all come
# from the model's metadata. `make samples` fetches the model.

property:
  gie-unique-id: 1
  onnx-file: ../out/models/detr-resnet-50.onnx
  decoder: auto
  # Leave out dining tables.
  filter-out-class-ids: [67]
