# Written by scripts/deploy.py. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: muster-system
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster
  namespace: muster-system
  labels:
    app.kubernetes.io/name: muster
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-election
  namespace: muster-system
  labels:
    app.kubernetes.io/name: muster
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-election
  namespace: muster-system
  labels:
    app.kubernetes.io/name: muster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: muster-election
subjects:
- kind: ServiceAccount
  name: muster
  namespace: muster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster
  labels:
    app.kubernetes.io/name: muster
rules:
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs
  - pytorchjobs
  - xgboostjobs
  - jaxjobs
  - paddlejobs
  - mpijobs
  - mxjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - muster.dev
  resources:
  - batchjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs
  - pytorchjobs
  - xgboostjobs
  - jaxjobs
  - paddlejobs
  - mpijobs
  - mxjobs
  verbs:
  - create
  - patch
  - delete
- apiGroups:
  - muster.dev
  resources:
  - batchjobs
  verbs:
  - create
  - patch
  - delete
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - patch
  - delete
- apiGroups:
  - muster.dev
  resources:
  - scheduledjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs/status
  - pytorchjobs/status
  - xgboostjobs/status
  - jaxjobs/status
  - paddlejobs/status
  - mpijobs/status
  - mxjobs/status
  verbs:
  - update
- apiGroups:
  - muster.dev
  resources:
  - batchjobs/status
  - scheduledjobs/status
  verbs:
  - update
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs/finalizers
  - pytorchjobs/finalizers
  - xgboostjobs/finalizers
  - jaxjobs/finalizers
  - paddlejobs/finalizers
  - mpijobs/finalizers
  - mxjobs/finalizers
  verbs:
  - update
- apiGroups:
  - muster.dev
  resources:
  - batchjobs/finalizers
  - scheduledjobs/finalizers
  verbs:
  - update
- apiGroups:
  - ''
  resources:
  - pods
  - services
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - resourcequotas
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - list
- apiGroups:
  - ''
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
- apiGroups:
  - ''
  resources:
  - serviceaccounts
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - ''
  resources:
  - pods/exec
  verbs:
  - create
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - scheduling.volcano.sh
  resources:
  - podgroups
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - scheduling.x-k8s.io
  resources:
  - podgroups
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - workloads/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  resourceNames:
  - tfjobs.kubeflow.org
  - pytorchjobs.kubeflow.org
  - xgboostjobs.kubeflow.org
  - jaxjobs.kubeflow.org
  - paddlejobs.kubeflow.org
  - mpijobs.kubeflow.org
  - mxjobs.kubeflow.org
  - batchjobs.muster.dev
  - scheduledjobs.muster.dev
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - resourceflavors
  - workloadpriorityclasses
  verbs:
  - get
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - get
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster
  labels:
    app.kubernetes.io/name: muster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: muster
subjects:
- kind: ServiceAccount
  name: muster
  namespace: muster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-admin
  labels:
    app.kubernetes.io/name: muster
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
    rbac.authorization.kubeflow.org/aggregate-to-kubeflow-admin: 'true'
rules:
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs
  - pytorchjobs
  - xgboostjobs
  - jaxjobs
  - paddlejobs
  - mpijobs
  - mxjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - muster.dev
  resources:
  - batchjobs
  - scheduledjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs/status
  - pytorchjobs/status
  - xgboostjobs/status
  - jaxjobs/status
  - paddlejobs/status
  - mpijobs/status
  - mxjobs/status
  verbs:
  - get
- apiGroups:
  - muster.dev
  resources:
  - batchjobs/status
  - scheduledjobs/status
  verbs:
  - get
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - localqueues
  - workloads
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs
  - pytorchjobs
  - xgboostjobs
  - jaxjobs
  - paddlejobs
  - mpijobs
  - mxjobs
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - muster.dev
  resources:
  - batchjobs
  - scheduledjobs
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - kubeflow.org
  resources:
  - pytorchjobs/scale
  - jaxjobs/scale
  - paddlejobs/scale
  verbs:
  - get
  - update
  - patch
- apiGroups:
  - ''
  resources:
  - persistentvolumeclaims
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-edit
  labels:
    app.kubernetes.io/name: muster
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
    rbac.authorization.kubeflow.org/aggregate-to-kubeflow-edit: 'true'
rules:
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs
  - pytorchjobs
  - xgboostjobs
  - jaxjobs
  - paddlejobs
  - mpijobs
  - mxjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - muster.dev
  resources:
  - batchjobs
  - scheduledjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs/status
  - pytorchjobs/status
  - xgboostjobs/status
  - jaxjobs/status
  - paddlejobs/status
  - mpijobs/status
  - mxjobs/status
  verbs:
  - get
- apiGroups:
  - muster.dev
  resources:
  - batchjobs/status
  - scheduledjobs/status
  verbs:
  - get
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - localqueues
  - workloads
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs
  - pytorchjobs
  - xgboostjobs
  - jaxjobs
  - paddlejobs
  - mpijobs
  - mxjobs
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - muster.dev
  resources:
  - batchjobs
  - scheduledjobs
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - kubeflow.org
  resources:
  - pytorchjobs/scale
  - jaxjobs/scale
  - paddlejobs/scale
  verbs:
  - get
  - update
  - patch
- apiGroups:
  - ''
  resources:
  - persistentvolumeclaims
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-view
  labels:
    app.kubernetes.io/name: muster
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
    rbac.authorization.kubeflow.org/aggregate-to-kubeflow-view: 'true'
rules:
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs
  - pytorchjobs
  - xgboostjobs
  - jaxjobs
  - paddlejobs
  - mpijobs
  - mxjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - muster.dev
  resources:
  - batchjobs
  - scheduledjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubeflow.org
  resources:
  - tfjobs/status
  - pytorchjobs/status
  - xgboostjobs/status
  - jaxjobs/status
  - paddlejobs/status
  - mpijobs/status
  - mxjobs/status
  verbs:
  - get
- apiGroups:
  - muster.dev
  resources:
  - batchjobs/status
  - scheduledjobs/status
  verbs:
  - get
- apiGroups:
  - kueue.x-k8s.io
  resources:
  - localqueues
  - workloads
  verbs:
  - get
  - list
  - watch
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-protect-crds
  labels:
    app.kubernetes.io/name: muster
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - apiextensions.k8s.io
      apiVersions:
      - '*'
      resources:
      - customresourcedefinitions
      resourceNames:
      - tfjobs.kubeflow.org
      - pytorchjobs.kubeflow.org
      - xgboostjobs.kubeflow.org
      - jaxjobs.kubeflow.org
      - paddlejobs.kubeflow.org
      - mpijobs.kubeflow.org
      - mxjobs.kubeflow.org
      - batchjobs.muster.dev
      - scheduledjobs.muster.dev
      operations:
      - DELETE
    objectSelector:
      matchLabels:
        muster.dev/protected: 'true'
  validations:
  - expression: 'false'
    reason: Forbidden
    message: deleting this CRD would delete every job of its kind, in every namespace; if you mean to, first remove its label muster.dev/protected
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-protect-crds
  labels:
    app.kubernetes.io/name: muster
spec:
  policyName: muster-protect-crds
  validationActions:
  - Deny
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster
  namespace: muster-system
  labels:
    app.kubernetes.io/name: muster
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: muster
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: muster
        app.kubernetes.io/component: operator
        sidecar.istio.io/inject: 'false'
    spec:
      serviceAccountName: muster
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: muster
        image: muster:0.1.0
        args:
        - operator
        - --leader-elect
        - --namespace=
        - --supervisor-bind-address=:8082
        - --supervisor-url=http://muster-supervisors.muster-system.svc:8082
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        ports:
        - name: metrics
          containerPort: 8080
        - name: probes
          containerPort: 8081
        - name: supervisors
          containerPort: 8082
        livenessProbe:
          httpGet:
            path: /healthz
            port: probes
          periodSeconds: 20
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet:
            path: /readyz
            port: probes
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
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: muster
            app.kubernetes.io/component: operator
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: config
        configMap:
          name: muster
          optional: true
      - name: secrets
        secret:
          secretName: muster
          optional: true
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: muster
  namespace: muster-system
  labels:
    app.kubernetes.io/name: muster
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: muster
      app.kubernetes.io/component: operator
---
apiVersion: v1
kind: Service
metadata:
  name: muster
  namespace: muster-system
  labels:
    app.kubernetes.io/name: muster
  annotations:
    prometheus.io/scrape: 'true'
    prometheus.io/port: '8080'
spec:
  selector:
    app.kubernetes.io/name: muster
    app.kubernetes.io/component: operator
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
---
apiVersion: v1
kind: Service
metadata:
  name: muster-supervisors
  namespace: muster-system
  labels:
    app.kubernetes.io/name: muster
spec:
  selector:
    app.kubernetes.io/name: muster
    app.kubernetes.io/component: operator
  ports:
  - name: supervisors
    port: 8082
    targetPort: supervisors
  publishNotReadyAddresses: true
