apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata:
  name: {{ kind | lower }}s.{{ group }}
spec:
  group: {{ group }}
  version: v1
  scope: Cluster
  names:
    kind: {{ kind }}
    plural: {{ kind | lower }}s
{% if prunes %}
  preserveUnknownFields: false
{% endif %}
  validation:
    openAPIV3Schema:
      description: {{ kind }} is a sample resource, made up for the demo.
      type: object
      properties:
        spec:
          description: The state that is wanted.
          type: object
          properties:
            replicas:
              description: How many to run.
              type: integer
{% if revised %}
            logLevel:
              description: How much to log.
              type: string
{% endif %}
