# One rank hangs. The job fails 30 s after its last step, and names that rank and its line.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: hang
spec:
  runPolicy:
    supervise: true
    progressPattern: 'step (?P<step>\d+)/(?P<total>\d+) loss (?P<loss>\S+)'
    stallTimeoutSeconds: 30 # This must also cover the time until the first step.
    restartScope: Group
    backoffLimit: 0
  pytorchReplicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
            - name: pytorch
              image: your-image # Build one for a real cluster. `muster run` needs none.
              command: [python, examples/pytorch-hang/train.py]
    Worker:
      replicas: 2
      template: *pod
