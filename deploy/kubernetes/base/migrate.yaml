# Until this has run, a newer crdtrack exits on an older database, and its pod is restarted.
apiVersion: batch/v1
kind: Job
metadata:
  name: crdtrack-migrate
spec:
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {app.kubernetes.io/component: migrate}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: crdtrack
          args: [db, upgrade]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
