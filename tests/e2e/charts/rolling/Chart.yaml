apiVersion: v2
name: rolling
description: A webhook with a certificate from genCA, whose three replicas run on a real node.
version: 1.0.0
