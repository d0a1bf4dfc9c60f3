# 1, or never-ready
tag: "1"
# Whether the server reads its files again while it runs.
reload: false
# Any change restarts the pods.
note: ""
