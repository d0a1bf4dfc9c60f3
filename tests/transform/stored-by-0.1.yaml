# What 0.1.0 wrote for a Secret with a password beside the key. The key guards nothing.
apiVersion: v1
kind: Service
metadata:
  name: guard
  namespace: shop
spec:
  selector: {app: guard}
  ports:
    - {port: 443, targetPort: 9443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guard
  namespace: shop
spec:
  selector:
    matchLabels: {app: guard}
  template:
    metadata:
      labels: {app: guard}
      annotations:
        certwire.dev/hash: d82b54284d62b206c2aa44815782736225f7eb46e4ed4df6a5cf834d3ee8d382
    spec:
      volumes: [{name: tls, secret: {secretName: guard-tls}}]
      containers:
        - name: server
          image: example.com/guard:1
          volumeMounts: [{name: tls, mountPath: /tmp/k8s-webhook-server/serving-certs}]
          ports:
            - containerPort: 9443
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: guard
webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: shop}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
    clientConfig:
      service:
        name: guard
        namespace: shop
      caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJzRENDQVZXZ0F3SUJBZ0lVUVFBQjMxcW9yUXJESEZOZVF2Qk9IVk03UFg0d0NnWUlLb1pJemowRUF3SXcKSkRFaU1DQUdBMVVFQXhNWlkyVnlkSGRwY21VZ1EwRWdabTl5SUdkMVlYSmtMWFJzY3pBZ0Z3MHlNREF4TURFdwpNREF3TURCYUdBOHlNVEl3TURFd01UQXdNREF3TUZvd0pERWlNQ0FHQTFVRUF4TVpZMlZ5ZEhkcGNtVWdRMEVnClptOXlJR2QxWVhKa0xYUnNjekJaTUJNR0J5cUdTTTQ5QWdFR0NDcUdTTTQ5QXdFSEEwSUFCTzFuQzhEVHFGMXoKa0hjZ0lBRjBaOXdkdmxvVEtGTE1MZUcvVjdZbHpySnpWaTJhYTE1SFNXcXJOYjdNU05NWVFnQVRtWFAyVU1WLwpNSE9hTmoxSUVYbWpZekJoTUE0R0ExVWREd0VCL3dRRUF3SUJoakFQQmdOVkhSTUJBZjhFQlRBREFRSC9NQjBHCkExVWREZ1FXQkJTWnRnVjlYYnFaTHBuTjdRTXRKV3ZYUWx2NGx6QWZCZ05WSFNNRUdEQVdnQlNadGdWOVhicVoKTHBuTjdRTXRKV3ZYUWx2NGx6QUtCZ2dxaGtqT1BRUURBZ05KQURCR0FpRUFtVmQrdTd5c2FCYXB6WDNJcWhSNwoweEo4ZGYzWFA1R2ZpY0FJdlFDWCtjQUNJUUNrL2d0S1lHaGx6MUpDVU1XWXJTVWNVVm9kd0ZqL1ovaDdNbVA4CjdHNmc3dz09Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
---
apiVersion: v1
kind: Secret
metadata: {name: guard-tls, namespace: shop, "annotations": {"certwire.dev/hash": "705691fe6b91e8f5414d858ccf27b7098213a137fe6887e24aea1ec6ce645820", "certwire.dev/not-after": "2035-06-27T18:30:09Z", "certwire.dev/seed": "df5aa8ad"}}
stringData:
  tls.crt: |
    -----BEGIN CERTIFICATE-----
    MIICDTCCAbKgAwIBAgIUQQAB31qorQrDHFNeQvAMLx8RLKowCgYIKoZIzj0EAwIw
    JDEiMCAGA1UEAxMZY2VydHdpcmUgQ0EgZm9yIGd1YXJkLXRsczAeFw0yNTA2Mjkx
    ODMwMDlaFw0zNTA2MjcxODMwMDlaMBkxFzAVBgNVBAMTDmd1YXJkLnNob3Auc3Zj
    MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEGD4shfSURdbvXuwgzO3L9TPezHmh
    OP6f5Sm4GpfiAcgNsTMSPp3DuktWcxnScaJC9WDiSbshSy+CMrr/WVZqFaOBzDCB
    yTAOBgNVHQ8BAf8EBAMCB4AwHQYDVR0lBBYwFAYIKwYBBQUHAwEGCCsGAQUFBwMC
    MAwGA1UdEwEB/wQCMAAwHQYDVR0OBBYEFCkpL+C8xFY96407HJXh14trnUoBMB8G
    A1UdIwQYMBaAFJm2BX1dupkumc3tAy0la9dCW/iXMEoGA1UdEQRDMEGCBWd1YXJk
    ggpndWFyZC5zaG9wgg5ndWFyZC5zaG9wLnN2Y4IcZ3VhcmQuc2hvcC5zdmMuY2x1
    c3Rlci5sb2NhbDAKBggqhkjOPQQDAgNJADBGAiEA/CluXqdlAYow+cOV6JzR+cS7
    DWF1c0uNxJs9pPO9yv8CIQDMtm8BizRd3U6MG3BbpMW2tTNVydNKotywyFbpMgzR
    ZQ==
    -----END CERTIFICATE-----
  tls.key: |
    -----BEGIN PRIVATE KEY-----
    MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQg9bQ2l0vAEkxdJJJ2
    LKZXlmQvTQfsn1pOLmH7AynkyG+hRANCAAQYPiyF9JRF1u9e7CDM7cv1M97MeaE4
    /p/lKbgal+IByA2xMxI+ncO6S1ZzGdJxokL1YOJJuyFLL4Iyuv9ZVmoV
    -----END PRIVATE KEY-----
  password: example
data:
  ca.crt: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJzRENDQVZXZ0F3SUJBZ0lVUVFBQjMxcW9yUXJESEZOZVF2Qk9IVk03UFg0d0NnWUlLb1pJemowRUF3SXcKSkRFaU1DQUdBMVVFQXhNWlkyVnlkSGRwY21VZ1EwRWdabTl5SUdkMVlYSmtMWFJzY3pBZ0Z3MHlNREF4TURFdwpNREF3TURCYUdBOHlNVEl3TURFd01UQXdNREF3TUZvd0pERWlNQ0FHQTFVRUF4TVpZMlZ5ZEhkcGNtVWdRMEVnClptOXlJR2QxWVhKa0xYUnNjekJaTUJNR0J5cUdTTTQ5QWdFR0NDcUdTTTQ5QXdFSEEwSUFCTzFuQzhEVHFGMXoKa0hjZ0lBRjBaOXdkdmxvVEtGTE1MZUcvVjdZbHpySnpWaTJhYTE1SFNXcXJOYjdNU05NWVFnQVRtWFAyVU1WLwpNSE9hTmoxSUVYbWpZekJoTUE0R0ExVWREd0VCL3dRRUF3SUJoakFQQmdOVkhSTUJBZjhFQlRBREFRSC9NQjBHCkExVWREZ1FXQkJTWnRnVjlYYnFaTHBuTjdRTXRKV3ZYUWx2NGx6QWZCZ05WSFNNRUdEQVdnQlNadGdWOVhicVoKTHBuTjdRTXRKV3ZYUWx2NGx6QUtCZ2dxaGtqT1BRUURBZ05KQURCR0FpRUFtVmQrdTd5c2FCYXB6WDNJcWhSNwoweEo4ZGYzWFA1R2ZpY0FJdlFDWCtjQUNJUUNrL2d0S1lHaGx6MUpDVU1XWXJTVWNVVm9kd0ZqL1ovaDdNbVA4CjdHNmc3dz09Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
