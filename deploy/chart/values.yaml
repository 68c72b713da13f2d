# The operator's image. No registry has the default: build the repository's Dockerfile and push it.
image: muster:0.1.0

# Always, IfNotPresent or Never. If it is empty, Kubernetes decides by the image's tag.
imagePullPolicy: ""
imagePullSecrets: []

# One replica leads, and the others stand by.
replicas: 2

# Which kinds Muster runs. Their CRDs and permissions follow, and the rest are left alone.
# To leave one kind to another operator, add `MPIJob: false`. To run only a few, set `others` to
# false and add `BatchJob: true`. The kinds are TFJob, PyTorchJob, XGBoostJob, JAXJob, PaddleJob,
# MPIJob, MXJob, BatchJob and ScheduledJob.
kinds:
  others: true

# Run only the jobs of the release's namespace, with permissions in it alone.
singleNamespace: false

# A mirror of Docker Hub, such as registry.example.org/hub, for the images of the init containers
# that Muster adds to PyTorch and XGBoost workers and to MPI launchers.
initImageRegistry: ""

# More flags for the operator, such as --gang-scheduler-name=volcano.
args: []
# More environment variables for the operator, written as in a container's `env`.
extraEnv: []

# Add a ServiceMonitor and alert rules, for the Prometheus Operator.
monitoring: false

# Add a ConfigMap with the dashboard, labelled so that Grafana's sidecar loads it.
grafanaDashboard: false

# Add a NetworkPolicy that lets only the pods of jobs reach the operator's port for supervisors.
networkPolicy:
  enabled: false
  # More sources, written as in a rule's `from`. Pods with `hostNetwork` need their nodes' ipBlock.
  alsoFrom: []

# For every object but the CRDs, and for the pods.
commonLabels: {}
# For every object but the CRDs.
commonAnnotations: {}

# The rest apply to the operator's pods, and to the pod that `helm uninstall` runs.
podLabels: {}
podAnnotations: {}

# Memory grows with the jobs and their pods, so a limit would turn a busy day into an outage.
resources:
  requests:
    cpu: 100m
    memory: 128Mi

# Each field that you set here is added to the defaults, or replaces the default of that name.
# The defaults meet the `restricted` Pod Security level, and leave the user ID to the image or to
# the cluster.
podSecurityContext: {}
securityContext: {}

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
