# The training of examples/pytorch-checkpoint. When its rank is killed, this job keeps its pods.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: in-place-checkpoints
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Mi}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: in-place
spec:
  runPolicy:
    supervise: true # Muster restarts the commands, and not the pods.
    restartScope: Group
    backoffLimit: 2
  pytorchReplicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
            - name: pytorch
              image: your-image # Build one for a real cluster. `muster run` needs none.
              command: [python, examples/pytorch-checkpoint/train.py]
              args: [/checkpoints/in-place.pt, --kill-at, "130"]
              volumeMounts:
                - {name: checkpoints, mountPath: /checkpoints}
          volumes:
            - name: checkpoints
              persistentVolumeClaim: {claimName: in-place-checkpoints}
    Worker:
      template: *pod
