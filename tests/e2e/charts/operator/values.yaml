# Starts each cluster-wide name.
prefix: operator
# What the roles grant.
reads: nodes
# The operator may create bindings.
binds: false
# A role that nothing binds is named in a flag.
passesRole: false
# A role is bound to an account that no pod uses.
hasIdleAccount: false
# The webhook configuration is a hook.
hook: false
# A CRD and a PriorityClass.
singletons: false
