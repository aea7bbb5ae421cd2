apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: crdtrack
  namespace: crdtrack
  labels: {app.kubernetes.io/name: crdtrack}
  annotations:
    # The router's 30 s is too short for a request that pulls an image.
    haproxy.router.openshift.io/timeout: 5m
spec:
  to: {kind: Service, name: crdtrack}
  port: {targetPort: http}
  tls:
    termination: edge
    insecureEdgeTerminationPolicy: Redirect
  # crdtrack believes this header from a trusted proxy. Before OpenShift 4.14, drop these lines.
  httpHeaders:
    actions:
      request:
        - {name: X-Forwarded-Prefix, action: {type: Delete}}
