# Streams for the property test, with a line of `=` between them.
apiVersion: v1 # version
metadata:
  name: one
  annotations:
  labels: {}
  # about the list
  list: []

spec:
  containers:
  - name: a
    # between
    args: [x, "y", {k: v}]
    ports:
    -   port: 1
        # deeper
          # and deeper
  -
    name: b
  - - nested
    - - deep
  -
  - # comment
    k: v
  next:
    on its own line # why
  long: one
    two
  quoted: 'one

    two' # end
---
# Source: two.yaml
kind: "é☃"
=====
keep: |+
  text

after: 1

strip: >- # header
  folded
  text
nested:
    last: |2+
        x

    gone:
        a: 1
        # would be text
      
    empty: |
items:
    - |
      # text
    - k: |+
        y

    - z

# end
---
last: |+
  kept


=====
base: &base
  name: a
  list: &list
    - &item {k: v}
    - *item
    - &text hello
copy: *base
merged:
  <<: *base
  name: b
several:
  - <<: [*base, *item]
    own: *text # comment
  - {<<: *item, list: *list}
  - <<: &inline {p: q}
  - *inline
again: &text
  - *list
&key key: *text
keyed:
  *key : 1
  other: *key
tagged: !!str &tagged 12
null_anchor: &nothing
uses: [*tagged, *nothing]
=====
{
    "kind": "List",
    "items": [
        {
            "a": [],
            "b": {"c": null, "d": [1, 2]}
        },
        {"e": "f"},
        "g",
        [
            1
        ]
    ]
}
=====
{"a":{"b":[1,2,{"c":"d"}],"e":{}},"f":null}
=====
flow: {a: 1, bare, empty: , list: [p: q, r, [], ], last: }
spread: [
    one, # first
    two,
    # before three
    three # third
  ]
commas: [ a
  , b
  , c, ]
? explicit
: - value
? alone
items:
- a: 1
- b: 2
- c: 3
- d: 4
=====
%YAML 1.1
---
a: 1
...
%YAML 1.1
# comment
--- # on the marker
b: 2
... # done
# between
--- {c: 3}
---
---
# nothing
--- !!map
d: 4
---
  - indented
  - root
--- text
---
=====
versions:
  - name: v1
    schema: &schema
      openAPIV3Schema: &inner
        type: object
  - name: v2
    schema: *schema
  - <<: *schema
    own: 1
  - *inner
=====
versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: "one
          two"
        properties:
          a: {type: string}
          # comment
          b:
            description: |+
              it's "open

      other: 1
    served: true
  - schema: {"openAPIV3Schema": {"type": "object"}, "b": 1}
text: |
  openAPIV3Schema:
    a: 1
