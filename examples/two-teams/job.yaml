# The two jobs need 10 CPUs, and the teams have 8. The first needs 2 more than its team's share, so
# it waits, or is preempted, until the second has given that much back.
apiVersion: muster.dev/v1
kind: BatchJob
metadata:
  name: label-images
  namespace: vision
  labels:
    kueue.x-k8s.io/queue-name: jobs
spec:
  completionMode: Indexed
  completions: 6
  parallelism: 6
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: work
          image: busybox
          command: [sh, -c, "echo labelling batch $JOB_COMPLETION_INDEX; sleep 60"]
          resources:
            requests: {cpu: 1, memory: 64Mi}
---
apiVersion: muster.dev/v1
kind: BatchJob
metadata:
  name: transcribe
  namespace: speech
  labels:
    kueue.x-k8s.io/queue-name: jobs
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: work
          image: busybox
          command: [sh, -c, "echo transcribing batch $JOB_COMPLETION_INDEX; sleep 60"]
          resources:
            requests: {cpu: 1, memory: 64Mi}
