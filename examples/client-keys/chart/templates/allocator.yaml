apiVersion: v1
kind: Service
metadata:
  name: allocator
  namespace: {{ .Release.Namespace }}
spec:
  type: LoadBalancer
  loadBalancerIP: {{ .Values.loadBalancerIP }}
  selector: {app: allocator}
  ports:
    - {port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: allocator
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels: {app: allocator}
  template:
    metadata:
      labels: {app: allocator}
    spec:
      containers:
        - name: allocator
          image: example.com/allocator:1
          ports:
            - containerPort: 8443
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            # The server trusts every certificate in this folder.
            - {name: client-ca, mountPath: /client-ca, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: allocator-tls}
        - name: client-ca
          secret: {secretName: allocator-client-ca}
