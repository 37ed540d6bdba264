apiVersion: kubepkg.dev/v1alpha1
generated: "2026-01-01T00:00:00Z"
kind: RepositoryIndex
packages:
  counter:
    versions:
    - build: 1
      digest: sha256:073ac3788b1962afa6c04ac5287de3a4827515c9d93f135e494debed6552a9eb
      spec:
        build: 1
        variants:
        - components:
          - chart:
              digest: sha256:62d5e413cd70547d3ec0dd7dc6271fdc71fabba10e0278573f4ece5421cdaef5
              name: counter
              repository: https://pricelist.invalid/charts/counter
              version: 1.0.0-1
            install:
              namespace: counter
              releaseName: counter
            name: main
          name: default
        version: 1.0.0
      version: 1.0.0
  my-postgres:
    versions:
    - build: 1
      digest: sha256:eb503bc7bec75537b3fd86978da0e58b8bf4bbd932266090bb56a97f5bfdb9d8
      spec:
        build: 1
        crds:
        - databases.example.org
        variants:
        - components:
          - chart:
              digest: sha256:c1a8820a40e24bce663aeaf803f5c5949a0b80fdfda2a98f275c98355e9ca9cc
              name: my-postgres
              repository: https://pricelist.invalid/charts/my-postgres
              version: 1.4.0-1
            install:
              namespace: db
              releaseName: db
            name: main
          name: default
          requires:
          - package: settings
        version: 1.4.0
      version: 1.4.0
  settings:
    versions:
    - build: 1
      digest: sha256:a8e407b35e33d0f57800d5aa5797dd1bacbe3a6dead887e617de3ab2556d883b
      spec:
        build: 1
        variants:
        - components:
          - chart:
              digest: sha256:1cadede1b30b94f5e90df17b8e228b3cb01df10978459c2f1961b438553e31be
              name: settings
              repository: https://pricelist.invalid/charts/settings
              version: 1.0.0-1
            install:
              namespace: settings
              releaseName: settings
            name: main
          name: default
        version: 1.0.0
      version: 1.0.0
