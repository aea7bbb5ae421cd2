# A worker has no port to probe. If one stops answering, the others take over its jobs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: crdtrack-worker
spec:
  replicas: 2
  # Old and new workers share one queue, so an old one would run jobs by the old config and checks.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      terminationGracePeriodSeconds: 600  # SIGTERM lets the jobs in hand finish.
      containers:
        - name: crdtrack
          args: [worker]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
