apiVersion: kuberoot.dev/v1alpha1
kind: Distribution
metadata:
  name: assnetes
spec:
  sysctls:
    # Every pod's projected files are watched.
    fs.inotify.max_user_instances: "1024"
