apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: certwire
spec:
  # There is no `discover`: an application gets new keys only by naming the plugin.
  generate:
    command: [certwire, argocd]
  parameters:
    static:
      - name: config
        title: Configuration
        tooltip: A Certwire object as YAML, for a source that has no certwire.yaml
      - name: cluster
        title: Cluster
        tooltip: Enters every key; changing it replaces them
      - name: helm
        title: Helm settings
        tooltip: The `helm` block of an Argo CD source, as YAML
      - name: kustomize
        title: Kustomize settings
        tooltip: The `kustomize` block of an Argo CD source, as YAML
      - name: directory
        title: Directory settings
        tooltip: The `directory` block of an Argo CD source, as YAML
      - name: releaseName
        title: Helm release name
        tooltip: The application's name by default
      - name: valueFiles
        title: Helm value files
        tooltip: Paths in this repository, from the chart's folder
        collectionType: array
      - name: values
        title: Helm values
        tooltip: YAML that wins over the value files
      - name: recurse
        title: Read subfolders
        tooltip: For a folder of plain manifests
        itemType: boolean
