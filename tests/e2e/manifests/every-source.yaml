# One server for each source that chooses a certificate's contents. Each Service selects the Deployment of its name.
apiVersion: v1
kind: Service
metadata: {name: bare}
spec: {selector: {app: bare}, ports: [{port: 443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bare}
spec:
  selector: {matchLabels: {app: bare}}
  template:
    metadata: {labels: {app: bare}}
    spec:
      containers: [{name: main, image: example.com/server:1}]
---
apiVersion: v1
kind: Service
metadata: {name: missing}
spec: {selector: {app: missing}, ports: [{port: 443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: missing}
spec:
  selector: {matchLabels: {app: missing}}
  template:
    metadata: {labels: {app: missing}}
    spec:
      containers:
        - name: main
          image: example.com/server:1
          args: [--tls-cert-file=/tls/tls.crt, --tls-private-key-file=/tls/tls.key]
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: missing-tls}}]
---
apiVersion: v1
kind: Service
metadata: {name: certgen}
spec: {selector: {app: certgen}, ports: [{port: 443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: certgen}
spec:
  selector: {matchLabels: {app: certgen}}
  template:
    metadata: {labels: {app: certgen}}
    spec:
      containers:
        - name: main
          image: example.com/server:1
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: certgen-tls}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: certgen-create}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: create
          image: example.com/kube-webhook-certgen:1
          args: [create, "--host=certgen,certgen.demo.svc,192.0.2.1", --namespace=demo, --secret-name=certgen-tls]
---
apiVersion: batch/v1
kind: Job
metadata: {name: certgen-patch}
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: patch
          image: example.com/kube-webhook-certgen:1
          args: [patch, --webhook-name=certgen, --patch-mutating=false, --namespace=demo, --secret-name=certgen-tls]
---
apiVersion: v1
kind: Service
metadata:
  name: openshift
  annotations: {service.beta.openshift.io/serving-cert-secret-name: openshift-tls}
spec: {selector: {app: openshift}, clusterIP: None, ports: [{port: 443}]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: openshift-ca
  annotations: {service.beta.openshift.io/inject-cabundle: "true"}
---
# The longest name that a Service can have: with its namespace it exceeds a common name's 64 bytes.
apiVersion: v1
kind: Service
metadata: {name: configured-with-a-name-of-sixty-three-characters-to-the-last-on}
spec: {selector: {app: configured}, ports: [{port: 443}], externalIPs: [192.0.2.2]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: configured}
spec:
  selector: {matchLabels: {app: configured}}
  template:
    metadata: {labels: {app: configured}}
    spec:
      containers: [{name: main, image: example.com/server:1}]
---
apiVersion: v1
kind: Secret
metadata: {name: partners}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: console}
spec:
  tls: [{hosts: [console.example.com], secretName: ingress-tls}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guessed}
webhooks:
  - name: bare.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: bare, namespace: demo}}
  - name: missing.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: missing, namespace: demo}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: certgen}
webhooks:
  - name: certgen.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: certgen, namespace: demo}}
