apiVersion: v2
name: moving
description: A webhook whose certificate comes from whichever tool `tls` names.
version: 1.0.0
