# The schemas of the kinds. crds.rs wraps each in a CustomResourceDefinition.
shared:
  - &string {type: string}
  - &boolean {type: boolean}
  - &strings {type: array, items: {type: string}}
  - &int32 {type: integer, format: int32}
  - &int64 {type: integer, format: int64}
  - &time {type: string, format: date-time}
  - &duration {type: string, pattern: '^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$'}
  - &values {type: object, x-kubernetes-preserve-unknown-fields: true}
  - &details
    type: object
    description: The code and the arguments of the message, from which clients translate it.
    x-kubernetes-preserve-unknown-fields: true
    x-kubernetes-map-type: atomic
  - &name {type: string, maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'}
  - &target
    type: object
    description: The rendered objects that have all of these.
    properties: {group: *string, kind: *string, namespace: *string, name: *string}
  - &retention {type: string, enum: [Retain, Delete]}
  - &phase {type: string, enum: [Pending, Applying, Applied, Failed, Superseded, RolledBack]}
  # The name becomes the value of a label.
  - &shortName {type: object, properties: {name: {type: string, maxLength: 63}}}
  - &conditions
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [type]
    items:
      type: object
      required: [type, status, reason, message, lastTransitionTime]
      properties:
        type: *string
        status: {type: string, enum: ["True", "False", Unknown]}
        reason: *string
        message: *string
        messageDetails: *details
        observedGeneration: *int64
        lastTransitionTime: *time
  - &ready {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
  - &status {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}

kinds:
  - names: {kind: Repository, plural: repositories, singular: repository, shortNames: [pkgrepo]}
    description: A subscription to a signed index of packages.
    metadata: *shortName
    columns:
      - {name: URL, type: string, jsonPath: .spec.url}
      - {name: Priority, type: integer, jsonPath: .spec.priority}
      - {name: Packages, type: integer, jsonPath: .status.packages}
      - *ready
      - *status
    spec: &repository
      type: object
      required: [url]
      properties:
        url: {type: string, minLength: 1, description: The address of index.yaml.}
        priority: {<<: *int32, description: "Of the repositories that list a name, the highest hides the rest."}
        interval: {<<: *duration, description: How often the index is fetched. 10m by default.}
        publicKeys: {<<: *strings, description: "PEM keys, any one of which may sign the index."}
        trust:
          type: object
          description: A root of trust. It overrides publicKeys.
          required: [rootKeys]
          properties:
            rootKeys: {<<: *strings, minItems: 1}
            rootThreshold: {<<: *int32, minimum: 1}
        allowUnsigned: {type: boolean, description: Accept an unsigned index when no keys are given.}
        plainHTTPRegistries: {<<: *strings, description: Registries that are reached without TLS.}
        secretRef:
          type: object
          description: A Secret with .dockerconfigjson, or with username and password for the index's host.
          required: [namespace, name]
          properties: {namespace: *string, name: *string}
        caBundle: {type: string, description: PEM certificates of private authorities.}
    status:
      type: object
      properties:
        conditions: *conditions
        packages: *int32
        indexDigest: *string
        lastFetched: *time
        indexGenerated: *time
        rootVersion: *int32
        rootDigest: *string
        observedRefresh: *string

  - names: {kind: Package, plural: packages, singular: package, shortNames: [pkg, pkgs]}
    description: A package that should be installed.
    metadata: *shortName
    columns:
      - {name: Variant, type: string, jsonPath: .spec.variant}
      - {name: Version, type: string, jsonPath: .status.version}
      - {name: Build, type: integer, jsonPath: .status.build, priority: 1}
      - {name: Revision, type: integer, jsonPath: .status.currentRevision}
      - *ready
      - *status
    spec:
      type: object
      x-kubernetes-validations:
        - rule: "(has(self.__package__) ? self.__package__ : '') == (has(oldSelf.__package__) ? oldSelf.__package__ : '')"
          message: an instance cannot become one of another package; remove it first
      properties: &package
        package: {<<: *name, description: The published package of which this is a further instance.}
        targetNamespace: {<<: *name, description: "The namespace of its releases, instead of the package's own."}
        serviceAccount:
          type: object
          description: Whose rights its objects are written with, and its values read with.
          required: [namespace, name]
          properties: {namespace: *name, name: *name}
        dependsOn: {type: array, items: *name, description: Packages that must be ready first.}
        suspend: {type: boolean, description: Stop upgrades and repairs.}
        driftIgnore:
          type: array
          description: Fields whose changes by others are not drift.
          items:
            type: object
            required: [paths]
            properties:
              target: *target
              paths: {type: array, items: {type: string, pattern: '^(/.*)?$'}, description: JSON pointers. A step * fits any.}
        variant: {type: string, description: The variant to install. "default" by default.}
        version: {type: string, description: A version constraint. Empty accepts any version.}
        repository: {type: string, description: The only Repository to select from.}
        ignoreDependencies: {<<: *strings, description: Required packages or capabilities to do without.}
        components:
          type: object
          description: Settings by component name.
          additionalProperties:
            type: object
            properties:
              enabled: *boolean
              values: *values
              releaseName: *string
              namespace: *string
              valuesFrom:
                type: array
                description: Values that lie under these, lowest first. A change to them makes a revision.
                items:
                  type: object
                  required: [kind, name]
                  properties:
                    kind: {type: string, enum: [Secret, ConfigMap]}
                    name: *name
                    namespace: {<<: *name, description: kubepkg-system by default.}
                    valuesKey: {type: string, description: values.yaml by default.}
                    targetPath: {type: string, description: "The key holds one string, which goes to this place, as in db.password."}
                    optional: {type: boolean, description: The object or the key may be absent.}
              patches:
                type: array
                description: Changes to the rendered objects, in order.
                items:
                  type: object
                  required: [patch]
                  properties:
                    target: *target
                    patch: {type: string, description: "YAML: JSON Patch operations, or a part of an object to merge."}
        upgrade:
          type: object
          properties:
            atomic: {type: boolean, description: Roll a failed upgrade back if its version allows. True by default.}
            timeout: {<<: *duration, description: How long a revision may take. 10m by default.}
            wait: {type: boolean, description: Whether the objects have to be ready for the package to be. True by default.}
        revisionHistoryLimit: {<<: *int32, minimum: 1, description: How many revisions are kept. 10 by default.}
        crdPolicy: {<<: *retention, description: What becomes of CRDs that the package no longer has.}
        claimPolicy: {<<: *retention, description: "The same for volumes, claims, StatefulSets and whatever owns one."}
        namespacePolicy: {<<: *retention, description: The same for the Namespace objects in its charts.}
        driftPolicy:
          type: string
          enum: [Repair, Report]
          description: What is done when someone else edits or deletes one of its objects.
        hold: {type: boolean, description: "Keep the selected version, whatever is published later."}
        build: {<<: *int32, minimum: 0, description: The only build to select. The highest by default.}
    status:
      type: object
      properties:
        conditions: *conditions
        dependencies:
          type: object
          additionalProperties: {type: object, required: [ready], properties: {ready: *boolean}}
        version: *string
        build: *int32
        currentRevision: *int64
        history:
          type: array
          items:
            type: object
            required: [revision]
            properties: {revision: *int64, version: *string, phase: *phase}
        retry: {type: object, required: [attempts], properties: {attempts: *int32, nextAttempt: *time}}
        variant: *string
        availableVersion: {type: string, description: "The newest published version, if it is newer than the applied one."}
        observedSource: *string
        observedRetry: *string
        observedPassedValues: *string
        lastRepair: {type: object, properties: {time: *time, message: *string, messageDetails: *details}}
        kept:
          type: array
          description: Objects that have left the package and were not deleted, each with the command that deletes it.
          items: {type: object, required: [object, command], properties: {object: *string, command: *string}}
        requires:
          type: array
          description: What the applied version requires.
          items:
            type: object
            properties: {package: *string, capability: *string, version: *string, optional: *boolean, variant: *string}

  - names: {kind: PackageSource, plural: packagesources, singular: packagesource, shortNames: [pks]}
    description: One version of a package, selected from a repository or written by hand.
    columns:
      - {name: Version, type: string, jsonPath: .spec.version}
      - {name: Build, type: integer, jsonPath: .spec.build}
      - {name: Repository, type: string, jsonPath: '.metadata.labels.kubepkg\.dev/repository'}
      - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    spec:
      type: object
      properties:
        version: *string
        build: {<<: *int32, minimum: 0}
        sourceRef:
          type: object
          required: [kind]
          properties:
            kind: {type: string, enum: [OCIArtifact, GitRepository, OCIRepository]}
            name: *string
            namespace: *string
            url: *string
            path: *string
        provides: *strings
        conflicts: *strings
        crds: *strings
        permissions:
          type: object
          properties:
            clusterWide: *boolean
            rules:
              type: array
              items:
                type: object
                required: [verbs]
                properties:
                  {verbs: *strings, apiGroups: *strings, resources: *strings, resourceNames: *strings, nonResourceURLs: *strings}
        rollback: {type: object, properties: {safe: *boolean}}
        variants:
          type: array
          items:
            type: object
            required: [name]
            properties:
              name: *string
              dependsOn: *strings
              requires:
                type: array
                items:
                  type: object
                  oneOf: [{required: [package]}, {required: [capability]}]
                  properties:
                    package: *string
                    capability: *string
                    version: *string
                    optional: *boolean
                    variant: *string
                    components: {type: object, additionalProperties: {type: object, properties: {values: *values}}}
              libraries:
                type: array
                items: {type: object, required: [path], properties: {name: *string, path: *string}}
              components:
                type: array
                items:
                  type: object
                  required: [name]
                  oneOf: [{required: [path]}, {required: [chart]}]
                  properties:
                    name: *string
                    path: *string
                    chart:
                      type: object
                      required: [repository, name, version]
                      properties:
                        repository: {type: string, pattern: '^(https?|oci|file)://'}
                        name: *string
                        version: *string
                        digest: {type: string, pattern: '^sha256:[0-9a-f]{64}$'}
                    install:
                      type: object
                      properties:
                        releaseName: *string
                        namespace: *string
                        privileged: *boolean
                        dependsOn: *strings
                        upgradeCRDs: {type: string, enum: [Skip, Create, CreateReplace]}
                        waitStrategy: {type: string, enum: [poller, legacy]}
                        healthCheckExprs:
                          type: array
                          items:
                            type: object
                            required: [apiVersion, kind, current]
                            properties:
                              {apiVersion: *string, kind: *string, current: *string, inProgress: *string, failed: *string}
                        phase: {type: string, enum: [PreUpgrade]}
                        readyWhen:
                          type: array
                          items:
                            type: object
                            required: [apiVersion, kind, name, condition]
                            properties:
                              {apiVersion: *string, kind: *string, name: *string, namespace: *string, condition: *string, status: *string}
                    libraries: *strings
                    valuesFiles: *strings
        images: *strings
    status: {type: object, properties: {conditions: *conditions}}

  - names: {kind: PackageRevision, plural: packagerevisions, singular: packagerevision, shortNames: [pkgrev]}
    description: One attempt to bring a package to a state. The controller writes it.
    columns:
      - {name: Package, type: string, jsonPath: .spec.package}
      - {name: Revision, type: integer, jsonPath: .spec.revision}
      - {name: Version, type: string, jsonPath: .spec.version}
      - {name: Phase, type: string, jsonPath: .status.phase}
    spec:
      type: object
      required: [package, revision]
      x-kubernetes-validations: [{rule: self == oldSelf, message: a revision never changes}]
      properties:
        package: *string
        revision: *int64
        version: *string
        variant: *string
        rollbackSafe: *boolean
        restoredFrom: *int64
        components:
          type: array
          items:
            type: object
            required: [name, releaseName, namespace]
            properties:
              {name: *string, releaseName: *string, namespace: *string, dependsOn: *strings, chartDigest: *string, valuesDigest: *string}
    status:
      type: object
      properties:
        phase: *phase
        message: *string
        messageDetails: *details
        components:
          type: array
          items: {type: object, required: [name], properties: {name: *string, backendRevision: {type: integer}}}
        fieldDigests: *string

# Only a hub has these, so that elsewhere `Cluster` goes on meaning other people's kinds.
hubKinds:
  - names: {kind: Cluster, plural: clusters, singular: cluster}
    description: A member of this hub's fleet.
    metadata: *shortName
    columns:
      - {name: Kubernetes, type: string, jsonPath: .status.kubernetesVersion}
      - *ready
      - *status
    spec:
      type: object
      required: [kubeconfigSecretRef]
      properties:
        kubeconfigSecretRef:
          type: object
          description: A kubeconfig with its credentials inline.
          required: [namespace, name]
          properties: {namespace: *name, name: *name, key: {type: string, description: kubeconfig by default.}}
    status: {type: object, properties: {conditions: *conditions, kubernetesVersion: *string}}

  - names: {kind: PackageSet, plural: packagesets, singular: packageset, shortNames: [pkgset]}
    description: Repositories and Packages that the selected members should have.
    metadata: *shortName
    columns:
      - {name: Ready Clusters, type: integer, jsonPath: .status.readyClusters}
      - {name: Updated, type: integer, jsonPath: .status.updatedClusters}
      - *ready
      - *status
    spec:
      type: object
      properties:
        clusterSelector: &selector
          type: object
          description: Labels of Clusters. An empty selector takes all.
          properties:
            matchLabels: {type: object, additionalProperties: *string}
            matchExpressions:
              type: array
              maxItems: 64
              items:
                type: object
                required: [key, operator]
                x-kubernetes-validations:
                  - rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)"
                    message: In and NotIn need values, and the other operators take none
                properties: {key: *string, operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}, values: *strings}
        repositories:
          type: array
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [name]
          items: {type: object, required: [name, spec], properties: {name: {<<: *name, maxLength: 63}, spec: *repository}}
        packages:
          type: array
          description: Requirements are not added; list them too.
          x-kubernetes-list-type: map
          x-kubernetes-list-map-keys: [name]
          items: {type: object, required: [name], properties: {name: {<<: *name, maxLength: 63}, spec: {type: object, properties: *package}}}
        rollout:
          type: object
          properties:
            maxInProgress: {<<: *int32, minimum: 0, description: How many members change at once. All by default.}
            canary: {<<: *selector, description: The members that must be done before any other begins.}
            pauseOnFailure: {type: boolean, description: Begin on no further member while one has failed. True by default.}
    status:
      type: object
      properties:
        conditions: *conditions
        change: *string
        readyClusters: *int32
        updatedClusters: *int32
        clusters:
          type: array
          items:
            type: object
            required: [name, ready, total]
            properties:
              name: *string
              ready: *int32
              total: *int32
              updated: *boolean
              message: *string
              messageDetails: *details
              versions: {type: object, additionalProperties: *string}
              stage: {type: string, enum: [Waiting, Applying, Done, Failed, Obstructed, Deselected, Leaving]}
