//! Assnetes: a Kubernetes package manager, a signed price list and an appliance builder.
