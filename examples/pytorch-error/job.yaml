# One rank raises an exception, and exits after the others. The job's failure names it all the same.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: error
spec:
  pytorchReplicaSpecs:
    Master:
      restartPolicy: Never
      template: &pod
        spec:
          containers:
            - name: pytorch
              image: your-image # Build one for a real cluster. `muster run` needs none.
              command: [python, examples/pytorch-error/train.py]
    Worker:
      replicas: 2
      restartPolicy: Never
      template: *pod
