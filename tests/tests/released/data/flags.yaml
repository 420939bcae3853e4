# The arguments of the release, each with a value that it took. A bar separates several.
- commands: [work-agent]
  arguments: >-
    --spoke-cluster-name=a --workload-source-config=a --workload-source-driver=kube
    --spoke-kubeconfig=a --agent-id=a --status-sync-interval=90s
    --appliedmanifestwork-eviction-grace-period=90s --max-json-raw-length=1000
    --workload-agent-workers=2 --kube-api-qps=1.5 --kube-api-burst=2 --hub-kube-api-qps=1.5
    --hub-kube-api-burst=2 --listen=:1 --cluster-name=a --hub-kubeconfig=a --hub-kubeconfig-dir=a
    --cloudevents-client-id=a --cloudevents-client-codecs=a /work agent
- commands: [work-agent, work-webhook]
  arguments: >-
    --kubeconfig=a --feature-gates=A=true --disable-leader-election --disable-leader-election=false
    --leader-election-lease-duration=90s --leader-election-renew-deadline=90s
    --leader-election-retry-period=90s --tls-min-version=VersionTLS12|VersionTLS13
    --tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 --log-format=text|json
    --log-level=debug --v=4 -v=4 --namespace=a --terminate-on-files=a --shutdown-delay=90s
    --shutdown-timeout=90s --version -V --logging-format=json
- commands: [kubectl-work create, kubectl-work apply, kubectl-work lint, kubectl-work diff,
    kubectl-work get, kubectl-work describe, kubectl-work feedback, kubectl-work wait,
    kubectl-work eval, kubectl-work export, kubectl-work suspend, kubectl-work resume,
    kubectl-work delete, kubectl-work cluster add, kubectl-work cluster list,
    kubectl-work cluster remove, kubectl-work cluster, kubectl-work addon create,
    kubectl-work addon list, kubectl-work addon enable, kubectl-work addon disable,
    kubectl-work addon, kubectl-work list, kubectl-work]
  arguments: >-
    --kubeconfig=a --namespace=a --cluster=a -n=a --clusters=a,b --cluster-selector=a=b
    --placement=a/b --context=a --as=a --request-timeout=90s --as-group=a --as-uid=a --user=a
    --server=https://hub.example -s=https://hub.example --token=a --certificate-authority=a
    --client-certificate=a --client-key=a --tls-server-name=a --insecure-skip-tls-verify
    --insecure-skip-tls-verify=false
- commands: [kubectl-work]
  arguments: >-
    --version -V
- commands: [work-webhook]
  arguments: >-
    --bind-address=127.0.0.1 --port=1 --health-probe-port=1 --metrics-port=1 --certdir=a
    --manifestLimit=1000 --enforce=deny|warn --addons --certificate-secret=a --certificate-host=a
    --inject-ca-into=mutating/a|validating/a|crd/a --certificate-validity=90s
    --certificate-overlap=90s webhook-server
- commands: [kubectl-work create, kubectl-work apply, kubectl-work delete]
  arguments: >-
    --dry-run
- commands: [kubectl-work create, kubectl-work apply]
  arguments: >-
    --dry-run=none|client|server
- commands: [kubectl-work create, kubectl-work apply, kubectl-work lint, kubectl-work feedback,
    kubectl-work export, kubectl-work addon create, kubectl-work addon list]
  arguments: >-
    --output=yaml|json -o=yaml
- commands: [kubectl-work create, kubectl-work apply, kubectl-work resume, kubectl-work delete]
  arguments: >-
    --wait
- commands: [kubectl-work create, kubectl-work apply, kubectl-work resume]
  arguments: >-
    --wait=available|ready|true|false
- commands: [kubectl-work create, kubectl-work apply, kubectl-work wait, kubectl-work resume,
    kubectl-work delete]
  arguments: >-
    --timeout=90s
- commands: [kubectl-work create, kubectl-work apply, kubectl-work diff]
  arguments: >-
    --validate --validate=false --target-namespace=a --feedback=cm/a:a=.a --watch-feedback
    --watch-feedback=cm/a --strategy=Update|CreateOnly|ServerSideApply|ReadOnly
    --force-conflicts --ignore-field=cm/a:.data --ignore-field-until-change=cm/a:.data
    --condition=cm/a:Ready --orphan=cm/a --ttl=90s --executor=a/b --annotation=a=b
    --depends-on=a --phase=cm/a=1 --adopt=always|keep|never --drift=repair|report
    --recreate=cm/a --suspend
    --reset=feedback|strategy|conditions|orphan|ttl|executor|depends-on|manifest-options
- commands: [kubectl-work create, kubectl-work apply, kubectl-work lint, kubectl-work diff]
  arguments: >-
    --manifest-limit=1000
- commands: [kubectl-work create, kubectl-work apply, kubectl-work lint, kubectl-work diff,
    kubectl-work eval, kubectl-work addon create]
  arguments: >-
    --filename=a -f=a --recursive -R --kustomize=a -k=a
- commands: [kubectl-work create, kubectl-work apply, kubectl-work diff, kubectl-work delete]
  arguments: >-
    --orphan
- commands: [kubectl-work create, kubectl-work apply, kubectl-work diff, kubectl-work cluster add]
  arguments: >-
    --label=a=b
- commands: [kubectl-work lint]
  arguments: >-
    --strict
- commands: [kubectl-work get, kubectl-work feedback, kubectl-work list]
  arguments: >-
    --all-clusters -A --all-namespaces
- commands: [kubectl-work get, kubectl-work delete, kubectl-work cluster list, kubectl-work list]
  arguments: >-
    --selector=a=b -l=a=b
- commands: [kubectl-work get, kubectl-work list]
  arguments: >-
    --watch -w --output=json|yaml|wide|name|jsonpath={.kind} -o=json --no-headers --chunk-size=2
- commands: [kubectl-work wait]
  arguments: >-
    --for=available|ready|delete|condition=A=False|feedback=a=1
- commands: [kubectl-work eval]
  arguments: >-
    --jsonpath=.a --cel=a --raw
- commands: [kubectl-work delete]
  arguments: >-
    --all --ignore-not-found --wait=false
- commands: [kubectl-work delete, kubectl-work cluster remove]
  arguments: >-
    --force
- commands: [kubectl-work cluster add]
  arguments: >-
    --hub-url=https://hub.example --output-file=a --token-lifetime=90s --rotate
- commands: [kubectl-work cluster list]
  arguments: >-
    --output=name -o=name
- commands: [kubectl-work addon create, kubectl-work addon enable]
  arguments: >-
    --set=a=b --install-namespace=a
- commands: [kubectl-work addon create]
  arguments: >-
    --install-on=a=b --install-everywhere --health=workloads|work|lease|none --description=a
    --overwrite
- commands: [kubectl-work addon enable]
  arguments: >-
    --config=a/b --hosting-cluster=a
