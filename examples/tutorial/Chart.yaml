apiVersion: v2
name: tag-check
description: An admission webhook that warns about images without a tag. The chart of docs/tutorial.md.
version: 1.0.0
