# Hugging Face's Trainer reports its progress to the supervisor, with no change to the script.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: huggingface-checkpoints
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 4Gi}
---
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: huggingface
spec:
  runPolicy:
    supervise: true
    restartScope: Group
    backoffLimit: 2
    failureRules:
      - {reasons: [Diverged], action: Fail}
  pytorchReplicaSpecs:
    Master:
      template: &pod
        spec:
          containers:
            - name: pytorch
              image: your-image # Build one for a real cluster. `muster run` needs none.
              command: [python, examples/huggingface/train.py]
              args: [/checkpoints]
              env:
                - {name: LOCAL_RANK, value: "0"} # Each pod has one process, so it needs no torchrun.
                - {name: OMP_NUM_THREADS, value: "1"}
              volumeMounts:
                - {name: checkpoints, mountPath: /checkpoints}
          volumes:
            - name: checkpoints
              persistentVolumeClaim: {claimName: huggingface-checkpoints}
    Worker:
      template: *pod
