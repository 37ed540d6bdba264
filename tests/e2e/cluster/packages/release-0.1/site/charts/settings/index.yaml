apiVersion: v1
entries:
  settings:
  - apiVersion: v2
    digest: 1cadede1b30b94f5e90df17b8e228b3cb01df10978459c2f1961b438553e31be
    name: settings
    urls:
    - settings-1.0.0-1.tgz
    version: 1.0.0-1
