apiVersion: certwire.dev/v1alpha1
kind: Certwire
metadata:
  name: allocator
spec:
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
