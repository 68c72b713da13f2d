JOB = """\
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: mnist
spec:
  tfReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: tensorflow
              image: train:1
              args: [café]
"""

SCHEDULE = """\
apiVersion: muster.dev/v1
kind: ScheduledJob
metadata:
  name: nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Europe/Berlin
  jobTemplates:
    - kind: BatchJob
      metadata: {name: first}
      spec:
        completions: 2
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: "prepare:1"}]
    - metadata: {name: second}
      spec:
        runPolicy: {runAfter: [{name: first}]}
        template:
          spec:
            restartPolicy: OnFailure
            containers: [{name: main, image: "train:1"}]
"""

# Of a kind that is not ours, so that any value may follow.
OTHER = "apiVersion: example.com/v1\nkind: Note\nmetadata: {name: note}\n"
