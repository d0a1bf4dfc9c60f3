# gen-ca, self-signed, hook, lookup, certgen, cert-manager or supplied
tls: gen-ca
secret: guard-tls
secretType: kubernetes.io/tls
# Adds a ClusterRole.
rbac: false
# Adds a ServiceAccount with this label.
account: ""
