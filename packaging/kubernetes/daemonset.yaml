# Sends each node's syscall counts, errors and latencies, by container, to an OpenTelemetry
# Collector. Set the image, the pods to trace and the Collector's URL; see docs/export.md.
apiVersion: v1
kind: Namespace
metadata:
  name: sysreel
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sysreel
  namespace: sysreel
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sysreel-export
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sysreel-export
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
        - operator: Exists
      containers:
        - name: sysreel
          image: registry.example.com/sysreel:latest
          args:
            - trace
            - --namespace=default
            - --summary-mode=cgroup
            - --errno-summary
            - --histogram
            - --interval=30s
            - --backlog=256M
            - --otlp=http://otel-collector.observability:4318
          env:
            - name: SYSREEL_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: k8s.node.name=$(SYSREEL_HOST)
            - name: OTEL_EXPORTER_OTLP_COMPRESSION
              value: gzip
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_NICE, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG]
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - {name: backlog, mountPath: /tmp}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: tracefs, mountPath: /sys/kernel/tracing, readOnly: true}
      volumes:
        - {name: backlog, emptyDir: {}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        - {name: tracefs, hostPath: {path: /sys/kernel/tracing}}
