apiVersion: v1
kind: Service
metadata:
  name: policy
  namespace: authz
spec:
  clusterIP: 10.96.0.50 # Fixed, because the API server cannot resolve Service names.
  selector: {app: policy}
  ports:
    - {port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: policy
  namespace: authz
spec:
  selector:
    matchLabels: {app: policy}
  template:
    metadata:
      labels: {app: policy}
    spec:
      containers:
        - name: policy
          image: example.com/policy:1
          args:
            - --tls-cert-file=/certs/tls.crt
            - --tls-private-key-file=/certs/tls.key
            - --tls-ca-cert-file=/certs/client-ca.crt
          ports:
            - containerPort: 8443
          volumeMounts:
            - {name: tls, mountPath: /certs, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: policy-tls}
