# A webhook whose certificate cert-manager would make, one that looks after itself, a URL, and roles.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self, namespace: shop}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: guard, namespace: shop}
spec:
  secretName: guard-tls
  dnsNames: [guard.example.com]
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: self}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: lobby, namespace: shop}
spec:
  secretName: lobby-tls
  commonName: lobby
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: self}
---
apiVersion: v1
kind: Service
metadata: {name: guard, namespace: shop}
spec:
  selector: {app: guard}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: guard, namespace: shop}
spec:
  template:
    metadata:
      labels: {app: guard}
    spec:
      containers:
        - name: server
          args: [--cert-dir=/certs]
          volumeMounts: [{name: tls, mountPath: /certs}]
      volumes: [{name: tls, secret: {secretName: guard-tls}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: guard
  annotations: {cert-manager.io/inject-ca-from: shop/guard}
webhooks:
  - name: guard.example.com
    clientConfig:
      service: {name: guard, namespace: shop}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: outside}
webhooks:
  - name: outside.example.com
    clientConfig: {url: "https://hooks.example.com:8443/mutate"}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.reports.example.com}
spec:
  service: {name: reports, namespace: shop}
  insecureSkipTLSVerify: true
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: view}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: for-others}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: guard}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: default, namespace: shop}]
