apiVersion: v2
name: operator
description: An operator whose cluster-wide names are the same in every release.
version: 1.0.0
