apiVersion: v2
name: endpoints
description: An admission webhook, a conversion webhook and an APIService, with no certificate.
version: 1.0.0
