apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crdtrack-reader
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  - apiGroups: [config.openshift.io]
    resources: [clusterversions]
    verbs: [list]
  - apiGroups: [operators.coreos.com]
    resources: [clusterserviceversions, installplans, subscriptions]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: crdtrack-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: crdtrack-reader}
subjects:
  - {kind: ServiceAccount, name: crdtrack, namespace: crdtrack}
---
# OLM unpacks bundles into ConfigMaps beside their catalog. Repeat this Role and its binding
# for each other namespace that has a CatalogSource.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: crdtrack-bundles
  namespace: openshift-marketplace
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: crdtrack-bundles
  namespace: openshift-marketplace
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: crdtrack-bundles}
subjects:
  - {kind: ServiceAccount, name: crdtrack, namespace: crdtrack}
