# OLM's Service, and the only name in OLM's certificate.
apiVersion: v1
kind: Service
metadata:
  name: broker-operator-service
  namespace: brokers
spec:
  selector: {app: broker-operator}
  ports:
    - port: 9443
---
# Left from an earlier install by hand. It reaches the same pod.
apiVersion: v1
kind: Service
metadata:
  name: webhook-service
  namespace: brokers
spec:
  selector: {app: broker-operator}
  ports:
    - {port: 443, targetPort: 9443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: broker-operator
  namespace: brokers
spec:
  selector:
    matchLabels: {app: broker-operator}
  template:
    metadata:
      labels: {app: broker-operator}
    spec:
      containers:
        - name: manager
          image: example.com/broker-operator:1
          ports:
            - containerPort: 9443
          volumeMounts:
            - name: webhook-cert
              mountPath: /tmp/k8s-webhook-server/serving-certs
      volumes:
        - name: cert # Nothing mounts it, and its Secret does not exist.
          secret:
            secretName: webhook-server-cert
        - name: webhook-cert
          secret:
            secretName: broker-operator-service-cert
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: broker-operator
webhooks:
  - name: queues.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector:
      matchLabels: {example.com/declares: queue}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
    clientConfig:
      service:
        name: broker-operator-service
        namespace: brokers
        port: 9443
  - name: exchanges.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    objectSelector:
      matchLabels: {example.com/declares: exchange}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
    clientConfig:
      service:
        name: webhook-service
        namespace: brokers
