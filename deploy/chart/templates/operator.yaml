{{- $own := dict "root" . "name" "muster" "namespaced" true -}}
{{- $selector := include "muster.selector" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "muster.metadata" $own | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      {{- include "muster.podMetadata" (dict "root" . "labels" (fromYaml $selector)) | nindent 6 }}
    spec:
      serviceAccountName: muster
      {{- include "muster.podSpec" . | nindent 6 }}
      containers:
        - name: muster
          {{- include "muster.container" . | nindent 10 }}
          args:
            - operator
            - --leader-elect
            {{- include "muster.flags" . | nindent 12 }}
          ports:
            - name: metrics
              containerPort: 8080
            - name: probes
              containerPort: 8081
            - name: supervisors
              containerPort: 8082
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 15
          volumeMounts:
            - name: config
              mountPath: /etc/muster/config
              readOnly: true
            - name: secrets
              mountPath: /etc/muster/secrets
              readOnly: true
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- $selector | nindent 14 }}
      volumes:
        - name: config
          configMap: {name: muster, optional: true}
        - name: secrets
          secret: {secretName: muster, optional: true}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "muster.metadata" $own | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" }}
  {{- include "muster.metadata" (merge (dict "annotations" $scrape) $own) | nindent 2 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: v1
kind: Service
metadata:
  {{- include "muster.metadata" (merge (dict "name" "muster-supervisors") $own) | nindent 2 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  {{- /* A leader that lacks one permission is not Ready, and still runs all the jobs that it can. */}}
  publishNotReadyAddresses: true
  ports:
    - name: supervisors
      port: 8082
      targetPort: supervisors
