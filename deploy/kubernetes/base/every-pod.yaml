# What the Job and both Deployments share. It names no UID, so that OpenShift can pick one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-pod
spec:
  template:
    spec:
      serviceAccountName: crdtrack
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: crdtrack
          image: crdtrack
          env:
            - {name: CRDTRACK_LOG_FORMAT, value: json}
          envFrom:
            - secretRef: {name: crdtrack}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/crdtrack, readOnly: true}
            - {name: files, mountPath: /etc/crdtrack-files, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: crdtrack}
        - name: files
          secret: {secretName: crdtrack-files, optional: true}
        - name: tmp
          emptyDir: {}
