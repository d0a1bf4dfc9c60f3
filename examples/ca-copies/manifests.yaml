# The source.
apiVersion: v1
kind: Secret
metadata:
  name: private-ca
  namespace: console
stringData:
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBoTCCAUegAwIBAgIUUWgKUGaDgle7JsyfTnNUOYoQ8eQwCgYIKoZIzj0EAwIw
    HTEbMBkGA1UEAwwSZXhhbXBsZS1wcml2YXRlLWNhMCAXDTIwMDEwMTAwMDAwMFoY
    DzIxMjAwMTAxMDAwMDAwWjAdMRswGQYDVQQDDBJleGFtcGxlLXByaXZhdGUtY2Ew
    WTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAATsrNp6kjDehgIEDS2fRrw7YWKst+V3
    Id8o94uVHwQV8PVPf2JElL3guotqexL2X56uj5XdPppOPigV7v/gcTcgo2MwYTAd
    BgNVHQ4EFgQUp9hRlq/ypTRVA7anCmBNd4jMBtgwHwYDVR0jBBgwFoAUp9hRlq/y
    pTRVA7anCmBNd4jMBtgwDwYDVR0TAQH/BAUwAwEB/zAOBgNVHQ8BAf8EBAMCAQYw
    CgYIKoZIzj0EAwIDSAAwRQIhAPN47IUWR3Tnq20IFH1x8EuK53zTbFstUocgIsz1
    iqYSAiAaP8IMETVCDE02KvDLj6n6+15UsMkB3T+sxM869I8y5Q==
    -----END CERTIFICATE-----
---
# A copy made by hand, under the entry name that the console reads.
apiVersion: v1
kind: Secret
metadata:
  name: tls-ca
  namespace: console
stringData:
  cacerts.pem: |
    -----BEGIN CERTIFICATE-----
    MIIBoTCCAUegAwIBAgIUUWgKUGaDgle7JsyfTnNUOYoQ8eQwCgYIKoZIzj0EAwIw
    HTEbMBkGA1UEAwwSZXhhbXBsZS1wcml2YXRlLWNhMCAXDTIwMDEwMTAwMDAwMFoY
    DzIxMjAwMTAxMDAwMDAwWjAdMRswGQYDVQQDDBJleGFtcGxlLXByaXZhdGUtY2Ew
    WTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAATsrNp6kjDehgIEDS2fRrw7YWKst+V3
    Id8o94uVHwQV8PVPf2JElL3guotqexL2X56uj5XdPppOPigV7v/gcTcgo2MwYTAd
    BgNVHQ4EFgQUp9hRlq/ypTRVA7anCmBNd4jMBtgwHwYDVR0jBBgwFoAUp9hRlq/y
    pTRVA7anCmBNd4jMBtgwDwYDVR0TAQH/BAUwAwEB/zAOBgNVHQ8BAf8EBAMCAQYw
    CgYIKoZIzj0EAwIDSAAwRQIhAPN47IUWR3Tnq20IFH1x8EuK53zTbFstUocgIsz1
    iqYSAiAaP8IMETVCDE02KvDLj6n6+15UsMkB3T+sxM869I8y5Q==
    -----END CERTIFICATE-----
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: console
  namespace: console
spec:
  selector:
    matchLabels: {app: console}
  template:
    metadata:
      labels: {app: console}
    spec:
      containers:
        - name: console
          image: example.com/console:1
          volumeMounts:
            # The kubelet never updates a subPath mount: only a new pod sees a new CA.
            - {name: ca, mountPath: /etc/console/cacerts.pem, subPath: cacerts.pem}
      volumes:
        - name: ca
          secret: {secretName: tls-ca}
