apiVersion: certwire.dev/v1alpha1
kind: Certwire
metadata:
  name: allocator
spec:
  instance: games
  servers:
    - service: allocator
      secret: allocator-tls
      names: [allocator.example.com]
  clients:
    - name: europe
      secret: europe-tls
      server: allocator
      trustedBy: Secret/allocator-client-ca
    - name: asia
      secret: asia-tls
      server: allocator
      trustedBy: Secret/allocator-client-ca
  bundles:
    # In place of the CA that the chart draws anew in every render.
    - {authority: default, to: Secret/allocator-client-ca, key: client-ca.crt}
