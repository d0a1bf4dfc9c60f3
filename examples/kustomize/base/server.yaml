apiVersion: v1
kind: ServiceAccount
metadata:
  name: guard
  namespace: system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-reader
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-reader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: node-reader}
subjects:
  - {kind: ServiceAccount, name: guard, namespace: system}
---
apiVersion: v1
kind: Service
metadata:
  name: guard
  namespace: system
spec:
  selector: {app: guard}
  ports:
    - {port: 443, targetPort: 9443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guard
  namespace: system
spec:
  selector:
    matchLabels: {app: guard}
  template:
    metadata:
      labels: {app: guard}
    spec:
      serviceAccountName: guard
      containers:
        - name: server
          image: example.com/guard:1
          ports:
            - containerPort: 9443
          volumeMounts:
            - {name: tls, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: guard-tls}
