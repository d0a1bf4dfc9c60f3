# Adds certwire to Argo CD's repo-server. The seed is the entry `seed` of the Secret `certwire-seed`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      initContainers:
        - name: certwire-copy
          image: certwire-argocd:0.2.0
          command: [cp, -f, /usr/local/bin/certwire, /home/argocd/cmp-server/config/plugin.yaml, /plugin/]
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: certwire-plugin
              mountPath: /plugin
      containers:
        - name: certwire
          # The repo-server's own image, for its Helm, kustomize and git.
          image: ARGOCD_IMAGE
          command: [/var/run/argocd/argocd-cmp-server]
          env:
            - name: CERTWIRE_SEED_FILE
              value: /etc/certwire/seed
            - name: XDG_CACHE_HOME
              value: /tmp/cache
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: var-files
              mountPath: /var/run/argocd
            - name: plugins
              mountPath: /home/argocd/cmp-server/plugins
            - name: certwire-plugin
              mountPath: /home/argocd/cmp-server/config
              readOnly: true
            - name: certwire-plugin
              mountPath: /usr/local/bin/certwire
              subPath: certwire
              readOnly: true
            - name: certwire-tmp
              mountPath: /tmp
            - name: certwire-seed
              mountPath: /etc/certwire
              readOnly: true
      volumes:
        - name: certwire-plugin
          emptyDir: {}
        - name: certwire-tmp
          emptyDir: {}
        - name: certwire-seed
          secret:
            secretName: certwire-seed
