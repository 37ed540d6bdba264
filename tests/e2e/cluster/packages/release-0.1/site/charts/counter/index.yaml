apiVersion: v1
entries:
  counter:
  - apiVersion: v2
    digest: 62d5e413cd70547d3ec0dd7dc6271fdc71fabba10e0278573f4ece5421cdaef5
    name: counter
    urls:
    - counter-1.0.0-1.tgz
    version: 1.0.0-1
