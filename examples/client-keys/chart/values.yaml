loadBalancerIP: 203.0.113.7

# Your own server certificate, as PEM. Empty: the chart makes one.
server:
  cert: ""
  key: ""
  ca: ""

# The CA of your own client certificates, as PEM. Empty: the chart makes one, and throws its key away.
clientCA: ""
