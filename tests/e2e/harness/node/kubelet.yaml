apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/kubelet/volume-plugins
enableServer: false
healthzPort: 0
resolvConf: ""
makeIPTablesUtilChains: false
# A changed Secret reaches running pods in the middle of a rollout, and not a minute later.
syncFrequency: 2s
oomScoreAdj: 0
failCgroupV1: false
failSwapOn: false
# How full the host is must not evict a pod, or delete an image that cannot be pulled again.
localStorageCapacityIsolation: false
evictionHard: {memory.available: "0%"}
imageGCHighThresholdPercent: 100
