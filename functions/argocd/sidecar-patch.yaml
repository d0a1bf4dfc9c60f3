# Adds certwire to Argo CD's repo-server. The seed is the entry `seed` of the Secret `certwire-seed`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
        - name: certwire
          image: certwire-argocd:0.1.0
          command: [/var/run/argocd/argocd-cmp-server]
          env:
            - name: CERTWIRE_SEED_FILE
              value: /etc/certwire/seed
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
            - name: certwire-tmp
              mountPath: /tmp
            - name: certwire-seed
              mountPath: /etc/certwire
              readOnly: true
      volumes:
        - name: certwire-tmp
          emptyDir: {}
        - name: certwire-seed
          secret:
            secretName: certwire-seed
