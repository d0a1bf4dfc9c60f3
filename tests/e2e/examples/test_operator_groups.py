import json

from harness.cluster import Cluster
from harness.manifests import dump, parse
from harness.process import eventually
from harness.tools import EXAMPLES

FILE = EXAMPLES / "operator-groups/manifests.yaml"
MANIFESTS = FILE.read_text()
OWN_RESOURCE = {"blue": "queues", "green": "topics", "operators": "backups"}
INTENDED = {namespace: {resource} for namespace, resource in OWN_RESOURCE.items()}
CLUSTER_ADMIN = "/apis/rbac.authorization.k8s.io/v1/clusterroles/cluster-admin"


def prepare(cluster):
    for namespace in OWN_RESOURCE:
        cluster.namespace(namespace)
    cluster.kubectl("create", "clusterrolebinding", "root", "--clusterrole=cluster-admin", "--user=root")


def root_is_admin(cluster) -> bool:
    return cluster.allows("root", verb="delete", resource="nodes")


def assert_grants(cluster, expected):
    """What each namespace's admins may create there, once the roles have aggregated."""

    def allowed(namespace, resource):
        attributes = {"verb": "create", "group": "example.com", "resource": resource, "namespace": namespace}
        return cluster.allows("member", f"{namespace}-admins", **attributes)

    def attempt():
        assert {n: {r for r in OWN_RESOURCE.values() if allowed(n, r)} for n in OWN_RESOURCE} == expected

    eventually(attempt)


def render(certwire):
    return certwire.run("-n", "operators", stdin=MANIFESTS, env={"CERTWIRE_SEED_FILE": None}).stdout


def test_each_group_has_its_own_roles_and_cluster_admin_is_intact(cluster, certwire):
    prepare(cluster)
    built_in = cluster.api.get(CLUSTER_ADMIN)
    cluster.apply(render(certwire))
    assert_grants(cluster, INTENDED)
    assert cluster.api.get(CLUSTER_ADMIN) == built_in
    assert root_is_admin(cluster)


def test_without_certwire_roles_are_overwritten_and_the_readme_moves_the_install(certwire):
    with Cluster(controllers=True) as cluster:
        prepare(cluster)
        cluster.apply(MANIFESTS)
        assert_grants(cluster, INTENDED | {"blue": {"topics"}})
        assert not root_is_admin(cluster)

        renamed = render(certwire)
        explained = certwire.run("explain", "-n", "operators", FILE).stdout
        assert all(item["metadata"]["name"] in explained for item in parse(renamed))
        cluster.apply(renamed)
        assert_grants(cluster, INTENDED | {"blue": {"queues", "topics"}})
        for namespace in OWN_RESOURCE:
            cluster.kubectl("delete", "rolebinding", "admins", "-n", namespace)
        cluster.kubectl(
            "delete", "clusterrole", "team-admin", "queues-admin", "topics-admin", "backups-admin"
        )
        cluster.restart()
        assert_grants(cluster, INTENDED)
        assert root_is_admin(cluster)
        assert "aggregationRule" not in cluster.api.get(CLUSTER_ADMIN)


def test_check_names_the_cause_from_operator_groups(certwire):
    head = {"apiVersion": "operators.coreos.com/v1", "kind": "OperatorGroup"}
    names = {"blue": "team", "green": "team", "operators": "cluster"}
    groups = [head | {"metadata": {"name": name, "namespace": where}} for where, name in names.items()]
    checked = certwire.run("check", "--format=json", stdin=dump(*groups), check=False)
    codes = {finding["code"] for finding in json.loads(checked.stdout)["findings"]}
    assert codes == {"role-collision", "builtin-overwrite"}
