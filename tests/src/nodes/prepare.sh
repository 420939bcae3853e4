#!/bin/sh
# Readies a node's container for its programs, each time that it starts. Only the container's own namespaces change.
set -eu

for hierarchy in $(awk '$3 ~ /^cgroup/ { print $2 }' /proc/mounts); do
    mount -o remount,bind,rw "$hierarchy"
done
if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
    # Under cgroup v2, only a group with no processes of its own can hand its controllers down.
    mkdir -p /sys/fs/cgroup/init
    xargs -rn1 </sys/fs/cgroup/cgroup.procs >/sys/fs/cgroup/init/cgroup.procs || true
    sed 's/[^ ]\+/+&/g' </sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
fi
# The kernel's other settings stay read-only, since they are the host's.
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,rw /proc/sys/net
mount -t tmpfs tmpfs /run
# The kubelet insists on a kernel log, and does not get the host's.
ln -sf /dev/null /dev/kmsg
# The kubelet would change these on the host, so it gets plain files in their place.
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    cp "/proc/sys/$setting" "/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
done
mount --make-rshared /
# A Service's address needs some route, and this one leads nowhere.
ip route replace default dev eth0

mkdir -p /etc/cni/net.d
cat >/etc/cni/net.d/10-pods.conflist <<'END'
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{
  "type": "ptp", "ipMasq": true,
  "ipam": {"type": "host-local", "dataDir": "/run/cni", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$1"
# A node does without CAP_SYS_RESOURCE, and without the host's AppArmor.
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
END
# The feature gate has the kubelet go on where it may not raise a limit.
cat >/etc/kubelet.yaml <<'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}, x509: {clientCAFile: /etc/ca.crt}}
authorization: {mode: AlwaysAllow}
failSwapOn: false
oomScoreAdj: 0
evictionHard: {nodefs.available: 0%, imagefs.available: 0%}
imageGCHighThresholdPercent: 100
syncFrequency: 5s
END
cp ca.crt /etc/ca.crt
