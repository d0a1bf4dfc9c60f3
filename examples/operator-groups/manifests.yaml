# The OperatorGroup `team` in `blue`: its role, the role that feeds it, and a binding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: team-admin
  labels: {olm.owner: team, olm.owner.kind: OperatorGroup, olm.owner.namespace: blue}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {olm.opgroup.permissions/aggregate-to-queues-admin: team}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: queues-admin
  labels: {olm.opgroup.permissions/aggregate-to-queues-admin: team}
rules:
  - {apiGroups: [example.com], resources: [queues], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: admins
  namespace: blue
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: team-admin}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: blue-admins}
---
# Another OperatorGroup called `team`, so its role has the same name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: team-admin
  labels: {olm.owner: team, olm.owner.kind: OperatorGroup, olm.owner.namespace: green}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {olm.opgroup.permissions/aggregate-to-topics-admin: team}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: topics-admin
  labels: {olm.opgroup.permissions/aggregate-to-topics-admin: team}
rules:
  - {apiGroups: [example.com], resources: [topics], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: admins
  namespace: green
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: team-admin}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: green-admins}
---
# An OperatorGroup called `cluster`, so its role has the name of a built-in one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cluster-admin
  labels: {olm.owner: cluster, olm.owner.kind: OperatorGroup, olm.owner.namespace: operators}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {olm.opgroup.permissions/aggregate-to-backups-admin: cluster}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: backups-admin
  labels: {olm.opgroup.permissions/aggregate-to-backups-admin: cluster}
rules:
  - {apiGroups: [example.com], resources: [backups], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: admins
  namespace: operators
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: operators-admins}
