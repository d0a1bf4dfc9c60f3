#!/usr/bin/env bash
# boot.sh FOLDER: runs containerd, the kubelet and kube-proxy until stdin closes, as it does however the caller ends.
# The caller provides the network namespace. Mounts, processes and cgroups get their namespaces here.
set -euo pipefail
cd "$1"

controllers() { awk -F: '$2 != "" { print $2 }' /proc/self/cgroup; }
mount_point() { findmnt --noheadings --first-only --types cgroup --options "$1" --output TARGET; }

# The node's cgroups lie below the caller's, whose limits so hold for the pods too.
make_cgroups() {
  local controller parent
  for controller in $(controllers); do
    parent=$(mount_point "$controller")$(awk -F: -v name="$controller" '$2 == name { print $3 }' /proc/self/cgroup)
    cgroups+=("$parent/certwire-node-$$")
    mkdir "${cgroups[-1]}"
    if [ "$controller" = cpuset ]; then cp "$parent"/cpuset.{cpus,mems} "${cgroups[-1]}"; fi
  done
}

outside() {
  cgroups=()
  trap '[ ${#cgroups[@]} = 0 ] || find "${cgroups[@]}" -depth -type d -delete' EXIT
  make_cgroups
  (
    for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
    exec unshare --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc bash "$0" "$PWD" inside
  )
}

hide_the_host() {
  local controller folder setting
  for folder in /run /var/lib /var/log; do mount --no-mtab -t tmpfs tmpfs "$folder"; done
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  # The kubelet insists on setting these, and no namespace covers them. It gets copies to write to.
  for setting in /proc/sys/{vm/{overcommit_memory,panic_on_oom},kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}}; do
    cat "$setting" >"/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "$setting"
  done
  umount --lazy /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for controller in $(controllers); do
    mount --mkdir -t cgroup -o "$controller" cgroup "/sys/fs/cgroup/${controller#name=}"
  done
  # unshare has cut the ties to the host's mounts, so these are shared with the pods alone.
  mount --make-rshared /
}

# This is process 1: when it ends, the kernel ends all the others, and the mounts go with them.
inside() {
  hide_the_host
  hostname node
  install -D --target-directory=/run/cni/net.d pods.conflist
  containerd --config containerd.toml &>containerd.log &
  until [ -S /run/containerd/containerd.sock ]; do kill -0 $! && sleep 0.1; done
  ctr --namespace k8s.io images import images.tar
  kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip "$NODE_ADDRESS" &>kubelet.log &
  kube-proxy --config kube-proxy.yaml &>kube-proxy.log &
  cat >/dev/null
}

"${2:-outside}"
