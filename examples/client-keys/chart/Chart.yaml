apiVersion: v2
name: allocator
description: A mutual-TLS server that no client can connect to.
version: 1.0.0
