# The image that packaging/Containerfile makes, as your cluster can pull it.
image: ""
imagePullSecrets: []

# Each replica watches its share of the cameras.
replicas: 1
# 0 runs on the CPU.
gpusPerReplica: 1
runtimeClassName: ""

# The contents of cameras.yaml. The chart sets `replicas` and `metrics`.
config: {}

# A Secret of yours. Each key is a ${NAME} for `config`, and a file in /secrets.
secret: ""

# A PersistentVolumeClaim of yours that holds the models, at /models.
modelsClaim: ""

# Engines are built once for all replicas. The storage class must offer ReadWriteMany.
engineCache:
  # Without it, each pod builds its engines anew at each start.
  shared: true
  storageClass: ""
  size: 10Gi

resources:
  requests: {cpu: "2", memory: 4Gi}
nodeSelector: {}
tolerations: []
