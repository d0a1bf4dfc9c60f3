apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: kubeconfig}
mode: nftables
healthzBindAddress: 127.0.0.1:10256
oomScoreAdj: 0
# Zero leaves the host's settings alone.
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
