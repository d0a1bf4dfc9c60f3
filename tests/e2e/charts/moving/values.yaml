# gen-ca, self-signed, hook, lookup, certgen, cert-manager or supplied
tls: gen-ca
secret: guard-tls
secretType: kubernetes.io/tls
# Asks for no pods, so that a rollout ends without a kubelet.
idle: false
# Adds a ClusterRole.
rbac: false
# Adds a ServiceAccount with this label.
account: ""
