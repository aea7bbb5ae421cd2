# The pages, the API and the schedule. Several schedulers do not double the work.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: crdtrack-web
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: web}
  template:
    metadata:
      labels: {app.kubernetes.io/component: web}
    spec:
      terminationGracePeriodSeconds: 120
      containers:
        - name: crdtrack
          args: [serve, --host, 0.0.0.0, --port, "8080", --no-worker]
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            # The pages stay up while the workers are down.
            httpGet: {path: "/readyz?exclude=queue", port: http}
            timeoutSeconds: 5
          lifecycle:
            # Routers go on sending requests for a moment after the pod leaves the Service.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 100m, memory: 384Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: crdtrack
spec:
  selector: {app.kubernetes.io/component: web}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: crdtrack-web
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: web}
